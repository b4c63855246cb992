# @package _global_
# Flow matching on DDPM's path.
defaults:
  - /method/times: uniform
  - /method/weighting: none
  - /method/path: vp_linear
  - /method/target: velocity
  - /method/base: gaussian
  - /method/coupling: independent
  - _self_

method:
  name: cfm_vp

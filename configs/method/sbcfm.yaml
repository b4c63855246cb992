# @package _global_
# Flow matching on the Schrodinger bridge (Tong et al.).
defaults:
  - /method/times: uniform
  - /method/weighting: none
  - /method/path: bridge
  - /method/target: velocity
  - /method/base: gaussian
  - /method/coupling: entropic
  - _self_

method:
  name: sbcfm

# @package _global_
# Predicts the previous step of the forward chain (Nakkiran et al.).
defaults:
  - /method/times: uniform
  - /method/weighting: none
  - /method/path: vp_linear
  - /method/target: previous
  - /method/base: gaussian
  - /method/coupling: independent
  - _self_

method:
  name: ddpm_prev

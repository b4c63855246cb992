# @package _global_
# Predicts the noise (Ho et al.).
defaults:
  - /method/times: uniform
  - /method/weighting: none
  - /method/path: vp_linear
  - /method/target: noise
  - /method/base: gaussian
  - /method/coupling: independent
  - _self_

method:
  name: ddpm

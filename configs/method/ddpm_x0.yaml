# @package _global_
# Predicts the clean data.
defaults:
  - /method/times: uniform
  - /method/weighting: none
  - /method/path: vp_linear
  - /method/target: x0
  - /method/base: gaussian
  - /method/coupling: independent
  - override /sampler: dpmpp
  - _self_

method:
  name: ddpm_x0

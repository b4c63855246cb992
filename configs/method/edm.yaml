# @package _global_
# Preconditioned denoising (Karras et al.).
defaults:
  - /method/times: uniform
  - /method/weighting: none
  - /method/path: edm
  - /method/target: x0
  - /method/base: gaussian
  - /method/coupling: independent
  - _self_

method:
  name: edm
  data_std: 0.5

# @package _global_
# Predicts the clean data. Unweighted, the loss would be nearly all at high noise.
defaults:
  - /method/times: uniform
  - /method/weighting: min_snr
  - /method/path: vp_linear
  - /method/target: x0
  - /method/base: gaussian
  - /method/coupling: independent
  - _self_

method:
  name: ddpm_x0

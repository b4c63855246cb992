# @package _global_
# sigma = sigma_q sqrt(t), where sigma_q is sigma_max.
defaults:
  - override /method/times: log_normal
  - override /method/weighting: edm
  - _self_

method:
  path:
    _target_: driftlab.process.VarianceExploding
    power: 0.5
    sigma_max: 80.0
    sigma_min: 0.002

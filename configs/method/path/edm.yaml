# @package _global_
defaults:
  - override /method/times: log_normal
  - override /method/weighting: edm
  - _self_

method:
  path:
    _target_: driftlab.process.VarianceExploding
    power: 1.0
    sigma_max: 80.0
    sigma_min: 0.002

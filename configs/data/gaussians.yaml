# @package _global_
defaults:
  - override /model: mlp
  - _self_

data:
  _target_: driftlab.data.gaussians
  name: gaussians
  batch_size: 256
  noise: 0.05
  modes: 8

trainer:
  max_steps: 3000

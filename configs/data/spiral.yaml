# @package _global_
defaults:
  - override /model: mlp
  - _self_

data:
  _target_: driftlab.data.spiral
  name: spiral
  batch_size: 256
  noise: 0.02

trainer:
  max_steps: 3000

# @package _global_
defaults:
  - override /model: mlp
  - _self_

data:
  _target_: driftlab.data.moons
  name: moons
  batch_size: 256
  noise: 0.05

trainer:
  max_steps: 3000

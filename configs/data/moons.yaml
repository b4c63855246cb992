# @package _global_
defaults:
  - override /model: mlp
  - _self_

data:
  _target_: driftlab.data.moons
  name: moons
  root: data
  path: null
  size: null
  batch_size: 256
  flip: false
  conditional: false
  label_dropout: 0.1
  noise: 0.05

trainer:
  max_steps: 3000

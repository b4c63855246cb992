# @package _global_
defaults:
  - override /model: mlp
  - _self_

data:
  _target_: driftlab.data.spiral
  name: spiral
  root: data
  path: null
  size: null
  batch_size: 256
  flip: false
  conditional: false
  label_dropout: 0.1
  noise: 0.02

trainer:
  max_steps: 3000

# @package _global_
defaults:
  - override /model: mlp
  - _self_

data:
  _target_: driftlab.data.gaussians
  name: gaussians
  root: data
  path: null
  size: null
  batch_size: 256
  flip: false
  conditional: false
  label_dropout: 0.1
  noise: 0.05
  modes: 8

trainer:
  max_steps: 3000

# @package _global_
defaults:
  - override /model: tiny
  - _self_

data:
  _target_: driftlab.data.digits
  name: digits
  root: data
  path: null
  size: null
  batch_size: 64
  flip: false
  conditional: false
  label_dropout: 0.1

trainer:
  max_steps: 1300

optim:
  lr: 1.0e-2

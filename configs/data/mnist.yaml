# @package _global_
defaults:
  - override /model: mini
  - _self_

data:
  _target_: driftlab.data.mnist
  name: mnist
  root: data
  path: null
  size: null
  batch_size: 64
  flip: false
  conditional: false
  label_dropout: 0.1

trainer:
  max_steps: 3000

# @package _global_
defaults:
  - override /model: mini
  - _self_

data:
  _target_: driftlab.data.fashion_mnist
  name: fashion_mnist
  root: data
  path: null
  size: null
  batch_size: 64
  flip: false
  conditional: false
  label_dropout: 0.1

trainer:
  max_steps: 3000

# @package _global_
defaults:
  - override /model: large
  - override /optim: adam
  - override /metrics: fid
  - _self_

data:
  _target_: driftlab.data.cifar10
  name: cifar10
  root: data
  path: null
  size: null
  batch_size: 128
  flip: true
  conditional: false
  label_dropout: 0.1

trainer:
  max_steps: 400000

# @package _global_
defaults:
  - override /model: large
  - override /optim: adam
  - override /metrics: fid
  - override /sampler: converged
  - _self_

data:
  _target_: driftlab.data.cifar10
  name: cifar10
  batch_size: 128
  flip: true

trainer:
  max_steps: 400000

# @package _global_
defaults:
  - override /model: mini
  - _self_

data:
  _target_: driftlab.data.fashion_mnist
  name: fashion_mnist

trainer:
  max_steps: 3000

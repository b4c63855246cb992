# @package _global_
defaults:
  - override /model: mini
  - _self_

data:
  _target_: driftlab.data.mnist
  name: mnist

trainer:
  max_steps: 3000

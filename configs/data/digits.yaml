# @package _global_
defaults:
  - override /model: tiny
  - _self_

data:
  _target_: driftlab.data.digits
  name: digits

trainer:
  max_steps: 1300

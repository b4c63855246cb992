# @package _global_
defaults:
  - override /model: small
  - _self_

data:
  _target_: driftlab.data.folder
  name: folder
  size: 64
  channels: null  # 1 if every image is grey, and otherwise 3
  skip_unreadable: false
  splits: true  # folders named train, val and test are splits, and not classes

trainer:
  max_steps: 10000

# @package _global_
defaults:
  - override /model: auto
  - _self_

data:
  _target_: driftlab.data.folder
  name: folder
  size: null  # 64 for pictures; measurements keep their own
  kind: auto  # or pictures, measurements
  layout: null  # of TIFF stacks, if their shape does not tell
  condition: null  # a second folder, with a file of the same name for each
  channels: null  # 1 if every image is grey, and otherwise 3
  skip_unreadable: false
  splits: true  # folders named train, val and test are splits, and not classes

trainer:
  max_steps: 10000

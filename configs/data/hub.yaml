# @package _global_
defaults:
  - override /model: auto
  - _self_

data:
  _target_: driftlab.data.hub
  name: hub
  size: 64
  subset: null  # the name of one of the dataset's configurations
  image_column: null  # needed only if there are several
  label_column: null
  channels: null  # 1 if every image is grey, and otherwise 3
  skip_unreadable: false

trainer:
  max_steps: 10000

# @package _global_
defaults:
  - override /model: by_shape
  - _self_

data:
  _target_: driftlab.data.array
  name: array
  batch_size: 128
  layout: null  # nchw or nhwc, if the shape does not tell
  value_range: null  # [black,white], if the values do not tell

trainer:
  max_steps: 4000

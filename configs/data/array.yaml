# @package _global_
defaults:
  - override /model: auto
  - _self_

data:
  _target_: driftlab.data.array
  name: array
  batch_size: 128
  kind: auto  # or pictures, measurements
  layout: null  # the axes, such as ncl or nchw, if the shape does not tell
  value_range: null  # [black,white], which makes the items pictures
  use_conditions: true  # the arrays whose keys begin with condition

trainer:
  max_steps: 4000

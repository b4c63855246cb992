# @package _global_
# Learns the mean velocity between two times, and so samples in one call (Geng et al.).
defaults:
  - /method/times: uniform
  - /method/weighting: none
  - /method/path: linear
  - /method/base: gaussian
  - /method/coupling: independent
  - _self_

method:
  name: meanflow
  span_every: 4  # one item in so many has r < t. The rest learn the ordinary velocity.
  target:
    _target_: driftlab.process.Velocity
  objective:
    _target_: driftlab.objectives.MeanFlow
    power: 0.0  # each item is weighted by its error to minus this power
    warm_up: null  # the share of the run that learns only the ordinary velocity; chosen by the data

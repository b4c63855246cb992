# @package _global_
# Easy consistency tuning of the model given by init= (Geng et al.).
defaults:
  - /method/times: uniform
  - override /sampler: consistency
  - _self_

method:
  name: consistency
  jumps: true
  path: init
  target: init
  base: init
  data_std: init
  objective:
    _target_: driftlab.objectives.ConsistencyTuning
    first_gap: 0.5
    last_gap: 0.02

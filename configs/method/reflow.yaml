# @package _global_
# Flow matching on the pairs of the model given by init= (Liu et al.).
defaults:
  - /method/times: uniform
  - /method/path: linear
  - /method/target: velocity
  - /method/coupling: reflow
  - override /sampler: euler
  - _self_

method:
  name: reflow
  base: init

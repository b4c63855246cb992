# @package _global_
# Conditional flow matching on straight lines (Lipman et al.).
defaults:
  - /method/times: uniform
  - /method/weighting: none
  - /method/path: linear
  - /method/target: velocity
  - /method/base: gaussian
  - /method/coupling: independent
  - _self_

method:
  name: cfm

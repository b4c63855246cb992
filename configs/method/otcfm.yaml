# @package _global_
# Flow matching with minibatch optimal transport (Tong et al.).
defaults:
  - /method/times: uniform
  - /method/weighting: none
  - /method/path: linear
  - /method/target: velocity
  - /method/base: gaussian
  - /method/coupling: ot
  - _self_

method:
  name: otcfm

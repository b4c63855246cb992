# @package _global_
# Meant for an hour on one H100: 12.8M images. It has never run at this length. The optimiser and
# the times won on the small UNet, and the rate and the weight decay are estimates for this one.
defaults:
  - override /method: cfm
  - override /method/times: logit_normal
  - override /data: cifar10
  - override /optim: muon
  - _self_

data:
  batch_size: 256
optim:
  lr: 2.0e-3
  weight_decay: 0.01
  warmup_steps: 500
trainer:
  max_steps: 50000

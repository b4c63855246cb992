# @package _global_
# The CIFAR-10 recipe of Ho et al., who report FID 3.17. Not reproduced here.
defaults:
  - override /sampler: ddpm_1000
  - override /method: ddpm
  - override /data: cifar10
  - _self_

method:
  target:
    preconditioned: false
model:
  head_channels: 256
  time_scale: 1000.0
optim:
  lr: 2.0e-4
  warmup_steps: 5000
  decay_fraction: 0.0
callbacks:
  ema:
    power: 0.0  # the plain mean until max_decay takes over, at step 10,000
trainer:
  max_steps: 800000
  precision: 32

# @package _global_
# torchcfm's CIFAR-10 recipe, for which its README reports FID 3.5. Not reproduced here.
defaults:
  - override /sampler: dopri5
  - override /method: otcfm
  - override /data: cifar10
  - _self_

model:
  time_scale: 1.0
optim:
  lr: 2.0e-4
  warmup_steps: 5000
  decay_fraction: 0.0
callbacks:
  ema:
    power: 0.0  # the plain mean until max_decay takes over, at step 10,000
trainer:
  max_steps: 400000
  precision: 32

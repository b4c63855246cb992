# @package _global_
# Class-conditional ImageNet at 256 pixels: 102M images at 140 GFLOP each. That is an estimated
# 13 hours on one H100, at 300 TFLOP/s, after about 2 hours of encoding and with 290 GB of cache.
# It has never run. The dataset is gated, so log in to Hugging Face first.
defaults:
  - override /data: hub
  - override /space: latent
  - override /model: transformer_b
  - override /metrics: fid
  - override /sampler: converged
  - _self_

data:
  path: ILSVRC/imagenet-1k
  size: 256
  flip: true
  conditional: true
  batch_size: 256
optim:
  lr: 1.0e-3
  weight_decay: 0.01
  warmup_steps: 1000
  decay_fraction: 0.2
trainer:
  max_steps: 400000

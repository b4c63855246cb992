# @package _global_
# A folder of photos at 256 pixels, for a GPU: 3.2M images at 37 GFLOP each. That is an estimated
# 15 minutes on one H100, at 150 TFLOP/s. It has never run at this length.
defaults:
  - override /data: folder
  - override /space: latent
  - override /model: transformer_s
  - override /metrics: dinov2
  - _self_

data:
  size: 256
  flip: true
  batch_size: 128
model:
  dropout: 0.1
optim:
  lr: 2.0e-3
  weight_decay: 0.01
trainer:
  max_steps: 25000

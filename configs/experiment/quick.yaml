# @package _global_
# Any small images in minutes on a CPU: enough to see colours and textures, and every output file.
defaults:
  - override /model: mini
  - override /optim: muon
  - override /metrics: pixel
  - override /sampler: auto
  - _self_

data:
  batch_size: 32
trainer:
  max_steps: 600

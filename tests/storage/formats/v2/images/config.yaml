format_version: 2
seed: 0
init: null
data:
  root: data
  path: null
  size: null
  batch_size: 4
  flip: false
  conditional: true
  label_dropout: 0.1
  _target_: driftlab.data.digits
  name: digits
held_out:
  every: null
  num_items: 0
sampler:
  _target_: driftlab.samplers.Automatic
  steps: null
  nfe: null
  grid: null
  clip: true
model:
  _target_: driftlab.networks.UNet
  channels: 4
  multipliers:
  - 1
  blocks: 1
  attention_levels: []
  head_channels: 64
  dropout: 0.0
  time_scale: 100.0
  spectral_skip: false
  equal_groups: true
space: {}
optim:
  lr: 0.004
  muon: true
  betas:
  - 0.9
  - 0.99
  weight_decay: 0.0
  clip_norm: 1.0
  warmup_steps: 50
  decay_fraction: 0.6
  horizon: 20
metrics: {}
trainer:
  accelerator: auto
  devices: 1
  precision: '32'
  compile: false
  max_steps: 20
  log_every: 10
  micro_batch_size: null
callbacks:
  ema:
    _target_: driftlab.callbacks.EMA
    power: 16.97
    max_decay: 0.9999
  preview:
    _target_: driftlab.callbacks.Preview
    every: null
    num_samples: 0
  scoring:
    _target_: driftlab.callbacks.Scoring
    every: null
  checkpoint:
    _target_: driftlab.callbacks.Checkpoints
    every_steps: null
    every_minutes: 10
    keep: 0
logger:
  _target_: driftlab.loggers.Csv
method:
  times:
    _target_: driftlab.process.UniformTimes
  weighting: null
  path:
    _target_: driftlab.process.linear_betas
    start: 0.0001
    end: 0.02
    length: 1000
  objective:
    _target_: driftlab.objectives.Diffusion
  target:
    _target_: driftlab.process.Noise
    preconditioned: true
  base:
    _target_: driftlab.process.Gaussian
  coupling:
    _target_: driftlab.process.Independent
  name: ddpm
run:
  id: 476abb278ed4
  name: ddpm-digits
  group: null
  overrides:
    logger: logger=csv
    metrics: metrics=none
    callbacks.preview.num_samples: callbacks.preview.num_samples=0
    held_out.num_items: held_out.num_items=0
    trainer.max_steps: trainer.max_steps=20
    trainer.log_every: trainer.log_every=10
    callbacks.checkpoint.keep: callbacks.checkpoint.keep=0
    trainer.precision: trainer.precision=32
    data.batch_size: data.batch_size=4
    method: method=ddpm
    data.conditional: data.conditional=true
    model.channels: model.channels=4
    model.multipliers: model.multipliers=[1]
    run_dir: run_dir=images

format_version: 1
seed: 0
init: null
data:
  root: data
  path: null
  size: null
  batch_size: 12
  flip: false
  conditional: true
  label_dropout: 0.1
  _target_: driftlab.data.digits
  name: digits
ema:
  power: 16.97
  max_decay: 0.9999
checkpoint:
  every_steps: null
  every_minutes: 10
  keep: 0
score_every: null
preview:
  every: null
  num_samples: 0
held_out:
  every: null
  num_items: 0
sampler:
  _target_: driftlab.samplers.DPMPlusPlus
  steps: null
  nfe: null
  grid: null
  clip: true
model:
  _target_: driftlab.networks.UNet
  channels: 4
  multipliers:
  - 2
  - 2
  blocks: 1
  attention_levels: []
  head_channels: 64
  dropout: 0.0
  time_scale: 100.0
optim:
  lr: 0.01
  muon: false
  betas:
  - 0.9
  - 0.999
  weight_decay: 0.0
  clip_norm: 1.0
  warmup_steps: 5000
  decay_fraction: 0.2
  horizon: 20
metrics: {}
trainer:
  accelerator: auto
  devices: 1
  precision: '32'
  compile: false
  max_steps: 20
  log_every: 50
  micro_batch_size: null
logger:
  _target_: driftlab.runs.tracking.Tracker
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
  base:
    _target_: driftlab.process.Gaussian
  coupling:
    _target_: driftlab.process.Independent
  name: ddpm
run:
  id: 5e9e5c187f37
  name: ddpm-digits
  group: null
  overrides:
    logger: logger=csv
    metrics: metrics=none
    preview.num_samples: preview.num_samples=0
    held_out.num_items: held_out.num_items=0
    method: method=ddpm
    model.channels: model.channels=4
    model.multipliers: model.multipliers=[2,2]
    data.batch_size: data.batch_size=12
    data.conditional: data.conditional=true
    optim: optim=adam
    optim.lr: optim.lr=0.01
    trainer.max_steps: trainer.max_steps=20
    checkpoint.keep: checkpoint.keep=0
    run_dir: run_dir=images

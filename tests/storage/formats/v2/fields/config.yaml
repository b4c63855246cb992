format_version: 2
seed: 0
init: null
data:
  root: data
  path: fields/data.npz
  size: null
  batch_size: 4
  flip: false
  conditional: false
  label_dropout: 0.1
  _target_: driftlab.data.array
  name: array
  kind: auto
  layout: null
  value_range: null
  use_conditions: true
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
  _target_: driftlab.networks.Transformer
  width: 8
  depth: 1
  head_channels: 64
  max_tokens: 64
  patch: 1
  predicts_data: false
  shift: 1.0
  dropout: 0.0
  time_scale: 10.0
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
  snapshots:
    _target_: driftlab.callbacks.Snapshots
    count: 2
logger:
  _target_: driftlab.loggers.Csv
method:
  times:
    _target_: driftlab.process.LogNormalNoise
    mean: 0.1
    std: 0.9
  weighting: null
  path:
    _target_: driftlab.process.Linear
    sigma_min: 0.0
  base:
    _target_: driftlab.process.Gaussian
  coupling:
    _target_: driftlab.process.Independent
  name: meanflow
  span_every: 4
  target:
    _target_: driftlab.process.Velocity
  objective:
    _target_: driftlab.objectives.MeanFlow
    power: 0.0
    warm_up: 0.4
run:
  id: 642547943ff7
  name: meanflow-array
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
    method: method=meanflow
    data: data=array
    data.path: data.path=fields/data.npz
    model: model=transformer
    model.width: model.width=8
    model.depth: model.depth=1
    callbacks: callbacks=snapshots
    callbacks.snapshots.count: callbacks.snapshots.count=2
    run_dir: run_dir=fields

format_version: 1
seed: 0
init: null
data:
  root: data
  path: null
  size: null
  batch_size: 256
  flip: false
  conditional: false
  label_dropout: 0.1
  _target_: driftlab.data.spiral
  name: spiral
  noise: 0.02
  count: 2000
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
  _target_: driftlab.samplers.Midpoint
  steps: null
  nfe: null
  grid: null
  clip: true
model:
  _target_: driftlab.networks.MLP
  width: 16
  depth: 2
  time_scale: 100.0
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
  log_every: 50
  micro_batch_size: null
logger:
  _target_: driftlab.runs.tracking.Tracker
method:
  times:
    _target_: driftlab.process.UniformTimes
  weighting: null
  path:
    _target_: driftlab.process.Linear
    sigma_min: 0.0
  objective:
    _target_: driftlab.objectives.FlowMatching
  target:
    _target_: driftlab.process.Velocity
  base:
    source:
      _target_: driftlab.data.moons
      count: 50
  coupling:
    _target_: driftlab.process.OptimalTransport
  name: otcfm
run:
  id: 5ee66c4ae39e
  name: otcfm-spiral
  group: null
  overrides:
    logger: logger=csv
    metrics: metrics=none
    preview.num_samples: preview.num_samples=0
    held_out.num_items: held_out.num_items=0
    data: data=spiral
    data.count: +data.count=2000
    model.width: model.width=16
    model.depth: model.depth=2
    method: method=otcfm
    method.base: method/base=moons
    method.base.source.count: +method.base.source.count=50
    trainer.max_steps: trainer.max_steps=20
    checkpoint.keep: checkpoint.keep=0
    run_dir: run_dir=vectors

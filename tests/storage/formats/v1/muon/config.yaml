format_version: 1
seed: 0
init: null
data:
  root: data
  path: null
  size: null
  batch_size: 16
  flip: false
  conditional: false
  label_dropout: 0.1
  _target_: driftlab.data.spiral
  name: spiral
  noise: 0.02
  count: 500
ema:
  power: 5
  max_decay: 0.9999
checkpoint:
  every_steps: null
  every_minutes: 10
  keep: 0
score_every: 10
preview:
  every: null
  num_samples: 0
held_out:
  every: null
  num_items: 16
sampler:
  _target_: driftlab.samplers.Automatic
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
metrics:
  _target_: driftlab.metrics.sample_quality.pixel
  num_samples: 40
  periodic_samples: 20
  reference: train
  num_reference: 50000
trainer:
  accelerator: auto
  devices: 1
  precision: '32'
  compile: false
  max_steps: 20
  log_every: 8
  micro_batch_size: null
logger:
  _target_: driftlab.runs.tracking.Wandb
  project: driftlab
  entity: null
  offline: false
  upload_model: false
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
    _target_: driftlab.process.Gaussian
  coupling:
    _target_: driftlab.process.OptimalTransport
  name: otcfm
run:
  id: 29083d972207
  name: otcfm-spiral
  group: null
  overrides:
    method: method=otcfm
    data: data=spiral
    data.count: +data.count=500
    data.batch_size: data.batch_size=16
    model.width: model.width=16
    model.depth: model.depth=2
    trainer.max_steps: trainer.max_steps=20
    trainer.log_every: trainer.log_every=8
    checkpoint.keep: checkpoint.keep=0
    score_every: score_every=10
    metrics.num_samples: metrics.num_samples=40
    metrics.periodic_samples: metrics.periodic_samples=20
    preview.num_samples: preview.num_samples=0
    held_out.num_items: held_out.num_items=16
    ema.power: ema.power=5
    run_dir: run_dir=muon

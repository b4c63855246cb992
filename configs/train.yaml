defaults:
  - _self_
  - common
  - sampler: auto
  - model: small
  - optim: muon
  - metrics: pixel
  - trainer: default
  - logger: wandb
  - method: cfm
  - data: digits  # picks a model, an optimiser, a metric and a number of steps
  - experiment: null

seed: 0
run_dir: null  # by default, a new folder under outputs/
resume: null  # a run directory or checkpoint to continue, in place
init: null  # a trained model to start a new run from
trust: null  # modules of your own that a stored config may name

# What every dataset shares. Its own file adds the source, and may change these.
data:
  root: data  # where named datasets are kept
  path: null  # your own folder or array
  size: null  # a number, or [height,width]
  batch_size: 64  # over all devices together
  flip: false
  conditional: false
  label_dropout: 0.1

ema:
  power: 16.97  # the average spans about a twentieth of the run so far
  max_decay: 0.9999

checkpoint:
  every_steps: null
  every_minutes: 10
  keep: 2  # numbered checkpoints, besides last and best

# Intervals are in steps. Null keeps each to about 3% of the run, and 0 leaves only the final one.
score_every: null
preview:
  every: null
  num_samples: null  # 64 images or 2,000 points; 0 turns previews off
held_out:
  every: null
  num_items: 1024  # 0 turns the held-out loss off

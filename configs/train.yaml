defaults:
  - _self_
  - common
  - sampler: auto
  - model: small
  - space: data
  - optim: muon
  - metrics: pixel
  - trainer: default
  - callbacks: default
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

held_out:
  every: null  # steps; null keeps it to about 3% of the run, and 0 leaves only the last
  num_items: 1024  # 0 turns the held-out loss off

defaults:
  - _self_
  - common
  - sampler: trained
  - metrics: none
  - trainer: default
  - logger: wandb  # receives a sweep's table
  - model: null  # unused here, but a dataset names its model and optimiser
  - optim: null
  - data: null

ckpt: null  # a run directory, a checkpoint, an exported model or a Hugging Face model id
samples: null  # in place of ckpt: a folder or an array to score against data=
weights: ema  # or raw
ema_length: null  # another average, as a share of the run, if it had callbacks=snapshots
trust: null  # modules of your own that the stored config may name
run_dir: null  # by default, a new folder under outputs/

num_samples: null  # the metric's number, or else 64 images or 2,000 points
batch_size: null
seed: 0
noise: null  # a .npy file of unit-scale base draws, channels first
label: null  # a class, or a list to repeat; by default classes are as frequent as in training
guidance: 1.0
guide: null  # a smaller or earlier model to guide by; without classes, the run's own early self
guidance_interval: [0, 1]  # of sigma / (alpha + sigma); outside it there is no guidance
condition: null  # a .npy with one row or one for each sample, a .npz of several, an image or a folder

image: null  # items to edit: a .npy, an image or a folder
mask: null  # white or nonzero where they are to be redrawn
strength: null  # how far to noise them first, from 0 to 1
inpainting: gradient  # or replace, which needs no backward pass

# The real data to score against: the model's own, unless you name another.
data:
  root: data
  path: null
  size: null

save:
  images: false  # one PNG a sample
  trajectories: false
  classes: false
  interpolation: false
  animation: false

# For MNIST and its like, in minutes on a CPU.
_target_: driftlab.networks.UNet
channels: 16
multipliers: [1, 2, 4]
blocks: 1
attention_levels: []  # level i is at 1 / 2^i of the size; the middle always has attention
head_channels: 64
dropout: 0.0
time_scale: 100.0
spectral_skip: null  # a learned linear filter beside the network; by default, for measurements
equal_groups: true  # in every normalisation, so that it can be exported to diffusers

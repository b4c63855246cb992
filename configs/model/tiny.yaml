# For 8 x 8 to 16 x 16 images, in a minute on a CPU.
_target_: driftlab.networks.UNet
channels: 32
multipliers: [1, 1]
blocks: 1
attention_levels: []  # level i is at 1 / 2^i of the size; the middle always has attention
head_channels: 64
dropout: 0.0
time_scale: 100.0
spectral_skip: null  # a learned linear filter beside the network; by default, for measurements
equal_groups: true  # in every normalisation, so that it can be exported to diffusers

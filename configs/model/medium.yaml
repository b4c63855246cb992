# For 28 x 28 to 64 x 64 images on a GPU.
_target_: driftlab.networks.UNet
channels: 64
multipliers: [1, 2, 2]
blocks: 2
attention_levels: [2]  # level i is at 1 / 2^i of the size; the middle always has attention
head_channels: 64
dropout: 0.1
time_scale: 100.0
spectral_skip: null  # a learned linear filter beside the network; by default, for measurements
equal_groups: true  # in every normalisation, so that it can be exported to diffusers

# About 4M parameters, for a CPU.
_target_: driftlab.networks.Transformer
width: 192
depth: 6
head_channels: 64
max_tokens: 64
patch: null  # the smallest power of 2 that keeps to max_tokens
predicts_data: null  # true where a patch has more values than half the width
shift: null  # multiplies the noise levels; it grows with the data's size
dropout: 0.0
time_scale: 100.0

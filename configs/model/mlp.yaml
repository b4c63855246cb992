_target_: driftlab.networks.MLP
width: 128
depth: 4
time_scale: 100.0
max_columns: 2048

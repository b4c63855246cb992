_target_: driftlab.process.LogNormalNoise
mean: -1.2
std: 1.2

_target_: driftlab.process.LogitNormalTimes
mean: 0.0
std: 1.0

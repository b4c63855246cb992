_target_: driftlab.process.UniformTimes

_target_: driftlab.process.Gaussian

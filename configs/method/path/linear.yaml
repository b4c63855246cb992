_target_: driftlab.process.Linear
sigma_min: 0.0

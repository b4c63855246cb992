_target_: driftlab.process.VelocityWeighting
floor: 0.05

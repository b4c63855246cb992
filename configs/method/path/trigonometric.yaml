_target_: driftlab.process.Trigonometric

_target_: driftlab.process.Independent

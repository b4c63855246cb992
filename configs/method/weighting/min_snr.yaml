_target_: driftlab.process.MinSnrWeighting
gamma: 5.0

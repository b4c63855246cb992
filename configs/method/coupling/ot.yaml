_target_: driftlab.process.OptimalTransport

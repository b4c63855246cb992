_target_: driftlab.process.Entropic
epsilon: 0.1  # on squared distance

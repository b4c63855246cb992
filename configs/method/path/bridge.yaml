_target_: driftlab.process.Bridge
epsilon: ${oc.select:method.coupling.epsilon,0.1}  # twice the variance of its noise for each unit of time

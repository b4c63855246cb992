_target_: driftlab.samplers.Fitted
steps: null
nfe: null
grid: null
clip: false

_target_: driftlab.samplers.MeanFlow
steps: null
nfe: null
grid: null
clip: false

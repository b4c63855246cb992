_target_: driftlab.samplers.Midpoint
steps: null
nfe: null
grid: null
clip: true

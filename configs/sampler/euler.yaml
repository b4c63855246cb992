_target_: driftlab.samplers.Euler
steps: null
nfe: null
grid: null
clip: true

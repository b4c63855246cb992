_target_: driftlab.samplers.Heun
steps: null
nfe: null
grid: null
clip: true

_target_: driftlab.samplers.Dopri5
steps: null
nfe: null
grid: null
clip: false
tolerance: 1.0e-5

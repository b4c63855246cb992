_target_: driftlab.samplers.Converged
steps: null
nfe: null
grid: null
clip: false

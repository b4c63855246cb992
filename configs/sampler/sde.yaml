_target_: driftlab.samplers.SDE
steps: null
nfe: null
grid: null
clip: true

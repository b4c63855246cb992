_target_: driftlab.samplers.Automatic
steps: null
nfe: null
grid: null
clip: true

_target_: driftlab.samplers.RePaint
steps: null
nfe: null
grid: null
clip: true
repeats: 2

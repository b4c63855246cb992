_target_: driftlab.samplers.UniPC
steps: null
nfe: null
grid: null
clip: true
order: 2

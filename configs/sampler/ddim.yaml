_target_: driftlab.samplers.DDIM
steps: null
nfe: null
grid: null
clip: true
eta: 0.0

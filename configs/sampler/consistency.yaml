_target_: driftlab.samplers.Consistency
steps: null
nfe: null
grid: null
clip: true
restart_noise: 0.8

_target_: driftlab.samplers.DPMPlusPlus
steps: null
nfe: null
grid: null
clip: true

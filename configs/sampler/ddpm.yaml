_target_: driftlab.samplers.DDPM
steps: null
nfe: null
grid: null
clip: true
variance: small  # or large

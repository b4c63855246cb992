# As Ho et al. sample CIFAR-10.
_target_: driftlab.samplers.DDPM
steps: 1000
nfe: null
grid: uniform
clip: true
variance: large

# As Ho et al. sample CIFAR-10.
defaults: [ddpm, _self_]

steps: 1000
grid: uniform
variance: large

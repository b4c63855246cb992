# The higher rate that the tiny UNet can take.
defaults: [muon, _self_]

lr: 1.0e-2

# Muon for the hidden weight matrices, and Adam for the rest.
defaults: [adam, _self_]

lr: 4.0e-3
muon: true
betas: [0.9, 0.99]
warmup_steps: 50
decay_fraction: 0.6

lr: 2.0e-4
muon: false
betas: [0.9, 0.999]
weight_decay: 0.0
clip_norm: 1.0
warmup_steps: 5000  # or a tenth of the run, if that is less
decay_fraction: 0.2  # the last part of the run, over which the rate falls to zero
horizon: null  # where the decay ends; by default trainer.max_steps

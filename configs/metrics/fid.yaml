_target_: driftlab.metrics.FidQuality
weights: null  # torch-fidelity's Inception file; by default it is downloaded
num_samples: 50000
periodic_samples: 5000
reference: train  # or held_out
num_reference: null  # all of them

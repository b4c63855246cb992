_target_: driftlab.metrics.NLL
num_samples: 2000  # held-out items
periodic_samples: 256
tolerance: 1.0e-4

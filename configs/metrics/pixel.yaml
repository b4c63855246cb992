_target_: driftlab.metrics.sample_quality.pixel
num_samples: 2000
periodic_samples: 500
reference: train  # or held_out
num_reference: 50000

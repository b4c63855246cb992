_target_: driftlab.metrics.FidQuality
weights: null  # torch-fidelity's Inception file; by default it is downloaded
num_samples: 50000
periodic_samples: 5000
reference: auto  # train, or held_out for a model with conditions
num_reference: null  # all of them
copying: true  # the closing score looks for copies of training items

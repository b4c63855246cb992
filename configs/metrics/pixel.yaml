_target_: driftlab.metrics.PixelQuality
num_samples: null  # 500 images or 2,000 vectors
periodic_samples: 500
reference: auto  # train, or held_out for a model with conditions
num_reference: 50000
copying: true  # the closing score looks for copies of training items

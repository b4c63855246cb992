_target_: driftlab.metrics.Dinov2Quality
size: small  # or base, large
weights: null  # timm's model.safetensors; by default it is downloaded
num_samples: 2000
periodic_samples: 500
reference: auto  # train, or held_out for a model with conditions
num_reference: 2000
copying: true  # the closing score looks for copies of training items

# The small UNet for images, and the MLP for vectors.
_target_: driftlab.networks.by_shape
max_columns: 2048

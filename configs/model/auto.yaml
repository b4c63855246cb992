# By the data: the MLP for vectors, the transformer for large pictures and latents, or else a UNet.
defaults: [small, _self_]

automatic: true

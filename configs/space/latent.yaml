_target_: driftlab.spaces.latents_of
autoencoder: stabilityai/sd-vae-ft-mse  # the Hugging Face id or the folder of an AutoencoderKL

# The sampler that the model was trained with, and these changes to it.
steps: null
nfe: null
grid: null
clip: null

# The width and depth of DiT-B.
defaults: [transformer, _self_]

width: 768
depth: 12
max_tokens: 256

# The width and depth of DiT-L.
defaults: [transformer, _self_]

width: 1024
depth: 24
max_tokens: 256

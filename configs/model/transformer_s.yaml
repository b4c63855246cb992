# The width and depth of DiT-S.
defaults: [transformer, _self_]

width: 384
depth: 12
max_tokens: 256

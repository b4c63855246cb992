# @package method
objective:
  _target_: driftlab.objectives.Diffusion
target:
  _target_: driftlab.process.Noise
  preconditioned: true  # plain, its errors at high noise tint whole images

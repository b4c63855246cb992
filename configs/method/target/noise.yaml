# @package method
objective:
  _target_: driftlab.objectives.Diffusion
target:
  _target_: driftlab.process.Noise

# @package method
objective:
  _target_: driftlab.objectives.Diffusion
target:
  _target_: driftlab.process.PreviousStep
  dt: 1.0e-3

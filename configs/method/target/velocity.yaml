# @package method
objective:
  _target_: driftlab.objectives.FlowMatching
target:
  _target_: driftlab.process.Velocity

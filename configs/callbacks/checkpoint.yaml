checkpoint:
  _target_: driftlab.callbacks.Checkpoints
  every_steps: null
  every_minutes: 10
  keep: 2  # numbered checkpoints, besides last and best

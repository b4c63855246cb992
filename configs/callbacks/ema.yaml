ema:
  _target_: driftlab.callbacks.EMA
  power: 16.97  # the average spans about a twentieth of the run so far
  max_decay: 0.9999

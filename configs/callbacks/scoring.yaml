scoring:
  _target_: driftlab.callbacks.Scoring
  every: null  # steps; null keeps scoring to about 3% of the run, and 0 leaves only the last

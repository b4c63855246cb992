preview:
  _target_: driftlab.callbacks.Preview
  every: null  # steps; null keeps previews to about 3% of the run, and 0 leaves only the last
  num_samples: null  # 64 images or 2,000 points; 0 turns previews off

source:
  _target_: driftlab.data.gaussians

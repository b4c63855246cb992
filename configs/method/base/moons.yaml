source:
  _target_: driftlab.data.moons

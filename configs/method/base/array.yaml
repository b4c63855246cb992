source:
  _target_: driftlab.data.array
  path: null

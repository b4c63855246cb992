source:
  _target_: driftlab.data.folder
  path: null

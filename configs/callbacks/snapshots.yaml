defaults: [default, _self_]

snapshots:
  _target_: driftlab.callbacks.Snapshots
  count: 12  # each takes twice the disk of the exported model

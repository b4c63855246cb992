defaults: [default, _self_]

early_stopping:
  _target_: lightning.pytorch.callbacks.EarlyStopping
  monitor: eval/held_out_loss
  patience: 3  # evaluations without a better loss
  min_delta: 0.0

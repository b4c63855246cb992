defaults: [default, _self_]

learning_rate:
  _target_: lightning.pytorch.callbacks.LearningRateMonitor

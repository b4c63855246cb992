_target_: driftlab.loggers.TensorBoard

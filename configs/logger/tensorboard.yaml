_target_: driftlab.runs.tracking.TensorBoard

_target_: driftlab.runs.tracking.Tracker

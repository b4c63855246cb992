_target_: driftlab.loggers.Csv

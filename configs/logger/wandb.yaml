_target_: driftlab.loggers.Wandb
project: driftlab
entity: null
offline: false  # true stays offline even when logged in
upload_model: false
timeout_seconds: 30  # the longest wait for the server, at the start and at the end

_target_: driftlab.runs.tracking.Wandb
project: driftlab
entity: null
offline: false  # true stays offline even when logged in
upload_model: false

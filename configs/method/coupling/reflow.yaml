_target_: driftlab.process.Reflow
count: 50000  # pairs
nfe: 20  # network calls for each

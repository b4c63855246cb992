_target_: driftlab.process.EdmWeighting

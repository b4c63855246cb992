_target_: driftlab.process.linear_betas
start: 1.0e-4
end: 0.02
length: 1000

_target_: driftlab.process.cosine_betas
offset: 0.008
length: 1000

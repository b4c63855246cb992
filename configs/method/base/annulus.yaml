_target_: driftlab.process.Annulus
inner: 1.4
outer: 1.8

_target_: driftlab.process.OptimalTransport
block_size: 256  # rows that are matched together; null is the whole batch

accelerator: auto  # a GPU if there is one; or cpu, gpu
devices: 1
precision: auto  # bf16 for images where the hardware has it; or 32, bf16
compile: auto  # on a GPU, for long runs; or true, false
max_steps: 10000
log_every: 50
micro_batch_size: null  # the most items on one device at once; by default, what fits

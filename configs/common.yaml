# Each job chooses and guards its own directory, so Hydra writes nothing there.
defaults:
  - override /hydra/job_logging: disabled
  - _self_

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${first_set:${run_dir},outputs/sweep/${now:%Y-%m-%d_%H-%M-%S-%f}}
    subdir: ${hydra.job.num}
  callbacks:
    sweep:
      _target_: driftlab.cli.sweeps.Sweep
  help:
    template: |
      driftlab: train, sample and compare diffusion and flow-matching models.

      Choose with group=name, set a value with key=value, and sweep with -m key=a,b.

      == Groups ==
      $APP_CONFIG_GROUPS
      == Values ==
      $CONFIG

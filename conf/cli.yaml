# Every verb makes and guards its own output folder, so Hydra writes and logs nothing for it.
defaults:
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
  - _self_

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${sweep_dir:${out}}
    subdir: .

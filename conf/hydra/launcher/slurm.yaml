# One task a node, which starts a process for each of its GPUs.
defaults:
  - submitit_slurm
  - _self_

nodes: 1
tasks_per_node: 1
gpus_per_node: 8
cpus_per_task: 32
# From Slurm 22.05 to 23.02, srun does not inherit that from sbatch, and would give the task one core.
setup:
  - export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK
timeout_min: 1440
name: jdococr
stderr_to_stdout: true
# So long before the limit, the job writes a checkpoint and goes back into the queue, up to so many times.
signal_delay_s: 600
max_num_timeout: 30
additional_parameters:
  requeue: true
  # All of each node's memory.
  mem: 0

# Runs the workflow on a SLURM cluster:
#   snakemake --profile slurm      in a clone
#   analogon run --profile slurm   in a folder that `analogon init` wrote

# Your cluster. Without the commented lines, jobs go to its default partition and take any GPU.
# Names are quoted twice because Snakemake reads each value as Python.
default-resources:
  # slurm_account: "'my-lab'"
  # slurm_partition: "'cpu'"
  # gpu_partition: "'gpu'"
  # gpu_model: "'a100'"
  # gpu_flag: "'gres'" # to ask with --gres, and not with --gpus
  # gpu_account: "'my-lab-gpu'"
  # gpu_qos: "'gpu'"
  # gpu_constraint: "'80gb'"
  # No job asks for more than this, even on a retry. One that runs out of minutes resumes on the retry.
  max_runtime: 1440
  max_mem_mb: 180000

# Each job works out its own request. To set a rule's yourself:
# set-resources:
#   generate:
#     mem_mb: 96000
#     runtime: 720
# set-threads:
#   embed: 8

executor: slurm
jobs: 64
retries: 2 # each with twice the memory and time
keep-going: true
rerun-incomplete: true
latency-wait: 60
scheduler: greedy
# An artefact's name holds all that made it, so a new environment is no reason to queue for a GPU.
rerun-triggers: mtime

# squeue works with and without an accounting database. At this interval, the executor turns to sacct
# wherever SLURM forgets finished jobs (MinJobAge) sooner than the executor might look.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 60
slurm-requeue: true
slurm-keep-successful-logs: true

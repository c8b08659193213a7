# Use with --profile, on top of profiles/default. It needs the `slurm` extra.
executor: slurm
jobs: 50
# A file that another node wrote can take a while to show.
latency-wait: 60

# A Snakemake profile that runs each rule as a Slurm job. It needs snakemake-executor-plugin-slurm:
#
#     snakemake -s pipelines/Snakefile --profile pipelines/slurm --config path=vectors.npy shards=8 device=cuda

executor: slurm
jobs: 64
# A job that is preempted, or runs out of time or memory, resumes from its checkpoint with more of both.
retries: 3
rerun-incomplete: true
# Seconds for a file written on one node to show on another.
latency-wait: 60
default-resources:
  # Minutes.
  runtime: 60 * attempt
  # For rules of your own. Those of the Snakefile ask qvis what their stage needs.
  mem_mb: max(4 * input.size_mb, 4000) * 2 ** (attempt - 1)
  # slurm_partition: gpu
  # slurm_account: my-lab

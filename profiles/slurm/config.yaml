# snakemake --workflow-profile slurm results/tables.md \
#     --default-resources slurm_partition=PARTITION slurm_account=ACCOUNT
# With `device: cuda` in the config, the jobs that use GPUs request them.
executor: slurm
jobs: 100
cores: 1 # for each submission, so the jobs that share one run one after another
local-cores: 2 # for the downloads and tables, which run on the submitting host
retries: 2 # the retries request twice and three times the memory and run time
latency-wait: 60
group-components: # how many short jobs share one submission
  small_embed: 3
  small_average: 20
  small_probe: 12
  small_rematch: 20
  small_similarity: 10
  small_geometry: 5
  small_ask_spelling: 10
  small_transfer: 10
  small_nplm_train: 5
  small_atlas_corpus: 10
  small_atlas_toy: 3
  small_atlas_groups: 20
  small_atlas_drift: 10
rerun-triggers: [mtime]
rerun-incomplete: true
scheduler: greedy

# Snakemake applies this profile on top of any --profile, so it says nothing of cores, memory or
# executors. The cap on local memory is set by the Snakefile.
rerun-triggers: [mtime] # a piece's path already covers its settings, inputs and code
rerun-incomplete: true

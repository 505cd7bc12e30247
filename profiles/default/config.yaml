# Snakemake applies this profile on top of any --profile, so it must not set cores, memory or an
# executor. The Snakefile sets the limit on local memory.
rerun-triggers: [mtime] # a piece's path already changes with its settings, inputs and code
rerun-incomplete: true
scheduler: greedy # the default one starts an ILP solver, which does not run on Apple Silicon

"""The code that connects the library to Snakemake: planning, jobs, and the files they write."""

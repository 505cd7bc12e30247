rule scores:
    """Gather the paper's protocol: each fit's score and each real task's predictions."""
    input:
        **jobs.study("paper", checkpoints),
    output:
        scores="results/scores.csv",
        predictions="results/predictions.parquet",
    log:
        "results/logs/scores.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
    params:
        settings=jobs.index("paper"),
    script:
        "../scripts/scores.py"


rule similarity_table:
    """Gather the similarity analysis."""
    input:
        **jobs.study("paper", checkpoints),
    output:
        table="results/similarity.csv",
    log:
        "results/logs/similarity_table.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=500,
    params:
        settings=jobs.index("paper"),
    script:
        "../scripts/similarity_table.py"


rule tables:
    """Write the paper's tables and Figure 1."""
    input:
        **jobs.study("paper", checkpoints),
        scores=jobs.selected("results/scores.csv", "gps", "population", "borders"),
        similarity=jobs.selected("results/similarity.csv", "similarity"),
        places=jobs.places_files,
    output:
        tables="results/tables.md",
        figures=directory("results/figures"),
    log:
        "results/logs/tables.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
    params:
        settings=jobs.index("paper"),
    script:
        "../scripts/tables.py"


rule prune:
    """Delete the pieces and logs that the config does not use."""
    log:
        "results/logs/prune.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=500,
    params:
        unused=jobs.unused,
    script:
        "../scripts/prune.py"

rule nplm_train:
    """Train the toy model on one experiment, with a block of seeds as one stack."""
    input:
        unpack(jobs.inputs),
    output:
        embeddings="results/pieces/nplm/{piece}.npy",
        run="results/pieces/nplm/{piece}.json",
    log:
        "results/logs/nplm/{piece}.log",
    group:
        jobs.group
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=jobs.mem_mb,
        runtime=jobs.runtime,
    params:
        settings=jobs.params,
    script:
        "../scripts/nplm_train.py"


rule nplm_report:
    """Tell the toy study in tables and figures, and export the trained embeddings."""
    input:
        **jobs.study("nplm", checkpoints),
    output:
        report="results/nplm.md",
        runs="results/nplm/runs.csv",
        figures=directory("results/nplm/figures"),
        vectors=directory("results/nplm/vectors"),
    log:
        "results/logs/nplm_report.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
    params:
        settings=jobs.index("nplm"),
    script:
        "../scripts/nplm_report.py"

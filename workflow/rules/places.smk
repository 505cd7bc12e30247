rule places:
    """Store a dataset as it was read and checked."""
    output:
        multiext("results/pieces/places/{dataset}.{digest}", ".parquet", ".json", ".sha256"),
    log:
        "results/logs/places/{dataset}.{digest}.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=plan.mem_mb,
    params:
        recipe=plan.recipe_for_job,
    script:
        MAKE

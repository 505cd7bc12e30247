rule places:
    """Store a dataset as it was read and checked."""
    output:
        **piece("results/pieces/places/{dataset}.{digest}", table=".parquet"),
    log:
        "results/logs/places/{dataset}.{digest}.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **plan.resources,
    params:
        recipe=plan.recipe_for_job,
    script:
        "../scripts/places.py"

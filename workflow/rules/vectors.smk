checkpoint try_fetch:
    """Find out whether an optional model can be fetched."""
    output:
        **piece("results/pieces/availability/{model}.{digest}"),
    log:
        "results/logs/availability/{model}.{digest}.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **plan.resources,
    params:
        recipe=plan.recipe_for_job,
    script:
        "../scripts/try_fetch.py"


rule fetch:
    """Download and check a model on the submitting host."""
    output:
        **piece("results/pieces/models/{model}.{digest}"),
    log:
        "results/logs/models/{model}.{digest}.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        **plan.resources,
    params:
        recipe=plan.recipe_for_job,
    script:
        "../scripts/fetch.py"


rule embed:
    """Run a model over a shard of names in one context, and store every layer."""
    input:
        **plan.reads("weights"),
    output:
        **piece("results/pieces/vectors/{model}/{dataset}/{context}.{digest}", vectors=".npy"),
    log:
        "results/logs/vectors/{model}/{dataset}/{context}.{digest}.log",
    group:
        plan.if_small("small_embed")
    conda:
        ENVIRONMENT
    resources:
        **plan.resources,
        nodes=1,
    params:
        recipe=plan.recipe_for_job,
    script:
        "../scripts/embed.py"


rule average:
    """Average the stored vectors over layers, and also over contexts for the context `mean`."""
    input:
        **plan.reads("states"),
    output:
        **piece("results/pieces/averages/{model}/{dataset}/{context}.{digest}", vectors=".npy"),
    log:
        "results/logs/averages/{model}/{dataset}/{context}.{digest}.log",
    group:
        plan.if_small("small_average")
    conda:
        ENVIRONMENT
    resources:
        **plan.resources,
    params:
        recipe=plan.recipe_for_job,
    script:
        "../scripts/average.py"

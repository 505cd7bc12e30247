checkpoint try_fetch:
    """Find out whether an optional model can be fetched."""
    output:
        multiext("results/pieces/availability/{model}.{digest}", ".json", ".sha256"),
    log:
        "results/logs/availability/{model}.{digest}.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=plan.mem_mb,
    params:
        recipe=plan.recipe_for_job,
    script:
        MAKE


rule fetch:
    """Download and check a model on the submitting host."""
    output:
        multiext("results/pieces/models/{model}.{digest}", ".json", ".sha256"),
    log:
        "results/logs/models/{model}.{digest}.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=plan.mem_mb,
    params:
        recipe=plan.recipe_for_job,
    script:
        MAKE


rule embed:
    """Run a model over a shard of names in one context, and store every layer."""
    input:
        model=plan.reads(lambda embedding: embedding.weights),
    output:
        multiext(
            "results/pieces/vectors/{model}/{dataset}/{context}.{digest}",
            ".npy",
            ".json",
            ".sha256",
        ),
    log:
        "results/logs/vectors/{model}/{dataset}/{context}.{digest}.log",
    group:
        plan.if_small("small_embed")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=plan.mem_mb,
        runtime=plan.runtime,
        gpu=plan.gpu,
        nodes=1,
    params:
        recipe=plan.recipe_for_job,
    script:
        MAKE


rule average:
    """Average the stored vectors over layers, and over contexts if the context is mean."""
    input:
        embeddings=plan.reads(lambda average: average.states),
    output:
        multiext(
            "results/pieces/averages/{model}/{dataset}/{context}.{digest}",
            ".npy",
            ".json",
            ".sha256",
        ),
    log:
        "results/logs/averages/{model}/{dataset}/{context}.{digest}.log",
    group:
        plan.if_small("small_average")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=plan.mem_mb,
        runtime=plan.runtime,
    params:
        recipe=plan.recipe_for_job,
    script:
        MAKE

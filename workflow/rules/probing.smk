rule probe:
    """Fit a probe to a block of permutations. Permutation 0 is the real task."""
    input:
        vectors=plan.reads(lambda fit: fit.vectors),
        places=plan.reads(lambda fit: fit.places),
        common=plan.reads(lambda fit: fit.common),
    output:
        multiext(
            "results/pieces/probes/{model}/{dataset}/{task}/{probe}-{split}-seed{seed}-p{block}.{digest}",
            ".parquet",
            ".json",
            ".sha256",
        ),
    log:
        "results/logs/probes/{model}/{dataset}/{task}/{probe}-{split}-seed{seed}-p{block}.{digest}.log",
    group:
        plan.if_small("small_probe")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=plan.mem_mb,
        runtime=plan.runtime,
        gpu=plan.gpu,
    params:
        recipe=plan.recipe_for_job,
    script:
        MAKE


rule similarity:
    """Compare cosines within and between countries."""
    input:
        vectors=plan.reads(lambda analysis: analysis.vectors),
        places=plan.reads(lambda analysis: analysis.places),
        common=plan.reads(lambda analysis: analysis.common),
    output:
        multiext("results/pieces/similarity/{model}/{dataset}.{digest}", ".json", ".sha256"),
    log:
        "results/logs/similarity/{model}/{dataset}.{digest}.log",
    group:
        plan.if_small("small_similarity")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=plan.mem_mb,
        runtime=plan.runtime,
    params:
        recipe=plan.recipe_for_job,
    script:
        MAKE


rule geometry:
    """Measure error against the number of anchors, and vector against ground distance."""
    input:
        vectors=plan.reads(lambda analysis: analysis.vectors),
        places=plan.reads(lambda analysis: analysis.places),
        common=plan.reads(lambda analysis: analysis.common),
    output:
        multiext("results/pieces/geometry/{model}/{dataset}.{digest}", ".json", ".sha256"),
    log:
        "results/logs/geometry/{model}/{dataset}.{digest}.log",
    group:
        plan.if_small("small_geometry")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=plan.mem_mb,
        runtime=plan.runtime,
    params:
        recipe=plan.recipe_for_job,
    script:
        MAKE

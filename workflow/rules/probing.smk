rule probe:
    """Fit a probe to a block of permutations. Permutation 0 is the real task."""
    input:
        **plan.reads("vectors", "places", "common"),
    output:
        **piece(
            "results/pieces/probes/{model}/{dataset}/{task}/{probe}-{split}-seed{seed}-p{block}.{digest}",
            predictions=".parquet",
        ),
    log:
        "results/logs/probes/{model}/{dataset}/{task}/{probe}-{split}-seed{seed}-p{block}.{digest}.log",
    group:
        plan.if_small("small_probe")
    conda:
        ENVIRONMENT
    resources:
        **plan.resources,
    params:
        recipe=plan.recipe_for_job,
    script:
        "../scripts/probe.py"


rule similarity:
    """Compare cosines within and between countries."""
    input:
        **plan.reads("vectors", "places", "common"),
    output:
        **piece("results/pieces/similarity/{model}/{dataset}.{digest}"),
    log:
        "results/logs/similarity/{model}/{dataset}.{digest}.log",
    group:
        plan.if_small("small_similarity")
    conda:
        ENVIRONMENT
    resources:
        **plan.resources,
    params:
        recipe=plan.recipe_for_job,
    script:
        "../scripts/similarity.py"


rule geometry:
    """Fit probes to a few places (anchors), and correlate vector distances with true ones."""
    input:
        **plan.reads("vectors", "places", "common"),
    output:
        **piece("results/pieces/geometry/{model}/{dataset}.{digest}"),
    log:
        "results/logs/geometry/{model}/{dataset}.{digest}.log",
    group:
        plan.if_small("small_geometry")
    conda:
        ENVIRONMENT
    resources:
        **plan.resources,
    params:
        recipe=plan.recipe_for_job,
    script:
        "../scripts/geometry.py"

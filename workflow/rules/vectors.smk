checkpoint try_fetch:
    """Find out whether an optional model can be fetched."""
    output:
        availability="results/pieces/availability/{piece}.json",
    log:
        "results/logs/availability/{piece}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=jobs.mem_mb,
    params:
        settings=jobs.params,
    script:
        "../scripts/try_fetch.py"


rule fetch:
    """Download and check a model on the submitting host."""
    output:
        record="results/pieces/models/{piece}.json",
    log:
        "results/logs/models/{piece}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=jobs.mem_mb,
    params:
        settings=jobs.params,
    script:
        "../scripts/fetch.py"


rule embed:
    """Run a model over a shard of names in one context, and store every layer."""
    input:
        unpack(jobs.inputs),
    output:
        vectors="results/pieces/vectors/{piece}.npy",
        facts="results/pieces/vectors/{piece}.json",
    log:
        "results/logs/vectors/{piece}.log",
    group:
        jobs.group
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=jobs.mem_mb,
        runtime=jobs.runtime,
        gpu=jobs.gpu,
    params:
        settings=jobs.params,
    script:
        "../scripts/embed.py"


rule average:
    """Average the stored vectors over layers and contexts."""
    input:
        unpack(jobs.inputs),
    output:
        vectors="results/pieces/averages/{piece}.npy",
        facts="results/pieces/averages/{piece}.json",
    log:
        "results/logs/averages/{piece}.log",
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
        "../scripts/average.py"

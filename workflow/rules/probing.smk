rule probe:
    """Fit a probe to a block of permutations. Permutation 0 is the real task."""
    input:
        unpack(jobs.inputs),
    output:
        predictions="results/pieces/probes/{piece}.parquet",
        scores="results/pieces/probes/{piece}.json",
    log:
        "results/logs/probes/{piece}.log",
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
        "../scripts/probe.py"


rule similarity:
    """Compare cosines within and between countries."""
    input:
        unpack(jobs.inputs),
    output:
        result="results/pieces/similarity/{piece}.json",
    log:
        "results/logs/similarity/{piece}.log",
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
        "../scripts/similarity.py"


rule geometry:
    """Measure error against the number of anchors, and vector against ground distance."""
    input:
        unpack(jobs.inputs),
    output:
        result="results/pieces/geometry/{piece}.json",
    log:
        "results/logs/geometry/{piece}.log",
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
        "../scripts/geometry.py"

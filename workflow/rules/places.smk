rule places:
    """Store a dataset as it was read and checked."""
    output:
        places="results/pieces/places/{piece}.parquet",
        borders="results/pieces/places/{piece}.json",
    log:
        "results/logs/places/{piece}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=jobs.mem_mb,
    params:
        settings=jobs.params,
    script:
        "../scripts/places.py"


rule publish_places:
    """Give a dataset its public name."""
    input:
        places=jobs.places_piece,
        manifest="results/manifests/paper.json",
    output:
        places="results/places/{dataset}.parquet",
    log:
        "results/logs/publish_places/{dataset}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=500,
    script:
        "../scripts/publish_places.py"

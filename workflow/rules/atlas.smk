rule atlas_corpus:
    """Write the atlas, and its control with the names shuffled."""
    input:
        unpack(jobs.inputs),
    output:
        real="results/pieces/corpora/{piece}.real.txt",
        shuffled="results/pieces/corpora/{piece}.shuffled.txt",
        facts="results/pieces/corpora/{piece}.json",
    log:
        "results/logs/corpora/{piece}.log",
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
        "../scripts/atlas_corpus.py"


rule atlas_finetune:
    """Fine-tune a model on a corpus. Its checkpoints lie beside the output, and survive a crash."""
    input:
        unpack(jobs.inputs),
    output:
        run="results/pieces/finetuned/{piece}.json",
    log:
        "results/logs/finetuned/{piece}.log",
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
        "../scripts/atlas_finetune.py"


rule atlas_toy:
    """Train the toy model on a corpus. Its embeddings lie beside the output."""
    input:
        unpack(jobs.inputs),
    output:
        run="results/pieces/toys/{piece}.json",
    log:
        "results/logs/toys/{piece}.log",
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
        "../scripts/atlas_toy.py"


rule atlas_drift:
    """Measure how far each layer's vectors have moved."""
    input:
        unpack(jobs.inputs),
    output:
        result="results/pieces/drift/{piece}.json",
    log:
        "results/logs/drift/{piece}.log",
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
        "../scripts/atlas_drift.py"


rule atlas_report:
    """Tell the atlas study in tables and figures."""
    input:
        **jobs.study("atlas", checkpoints),
    output:
        report="results/atlas.md",
        scores="results/atlas/scores.csv",
        figures=directory("results/atlas/figures"),
    log:
        "results/logs/atlas_report.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
    params:
        settings=jobs.index("atlas"),
    script:
        "../scripts/atlas_report.py"

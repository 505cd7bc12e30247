from placeprobe.studies.paper.grid import PaperGrid

# A trial is a task and its controls: a `probe` job for each block of permutations.
paper = plan.study(
    PaperGrid,
    trials=lambda grid: [
        grid.trial(model, dataset, context, task, probe, seed)
        for dataset in grid.datasets
        for model in grid.models
        for context in grid.contexts(model, dataset)
        for task in grid.designs(dataset)
        for probe in grid.probes(task)
        for seed in grid.config.seeds
    ],
    similarities=lambda grid: [
        grid.similarity(model, dataset)
        for dataset in grid.datasets
        for model in grid.models
        if grid.compares(dataset)
    ],
)


rule scores:
    """Gather each fit's score, and each real task's predictions."""
    input:
        **paper.inputs(
            "results/scores.csv",
            fits=lambda study: study.trials,
            places=lambda study: study.datasets,
        ),
    output:
        scores=public_file("results/scores.csv", "The paper's protocol"),
        predictions=update("results/predictions.parquet"),
    log:
        "results/logs/scores.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=paper.mem_mb,
    params:
        paper=paper.study_for_job,
    script:
        "../scripts/reports/scores.py"


rule similarity_table:
    """Gather the similarity analysis."""
    input:
        **paper.inputs("results/similarity.csv", similarities=lambda study: study.similarities),
    output:
        table=public_file("results/similarity.csv", "The paper's protocol"),
    log:
        "results/logs/similarity_table.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=500,
    params:
        paper=paper.study_for_job,
    script:
        "../scripts/reports/similarity_table.py"


rule publish_places:
    """Copy a stored dataset to results/places, under its name in the config."""
    input:
        paper.each("results/places/{dataset}.parquet", lambda study, dataset: study.datasets),
    output:
        places=update("results/places/{dataset}.parquet"),
    log:
        "results/logs/publish_places/{dataset}.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=500,
    params:
        paper=paper.study_for_job,
    script:
        "../scripts/reports/publish_places.py"


rule tables:
    """Write the paper's tables and Figure 1."""
    input:
        **paper.inputs("results/tables.md", companions=lambda study: study.companions),
    output:
        tables=public_file("results/tables.md", "The paper's protocol"),
        figures=public_folder("results/figures", "png", "The paper's protocol"),
    log:
        "results/logs/tables.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=paper.mem_mb,
    params:
        paper=paper.study_for_job,
    script:
        "../scripts/reports/tables.py"

from placeprobe.studies.strict.grid import StrictGrid

# The models include the baselines, and a design is a task with one split.
strict = plan.study(
    StrictGrid,
    lambda grid: grid.study(
        trials=[
            grid.trial(model, dataset, context, design, seed)
            for dataset in grid.datasets
            for model in grid.models
            for context in grid.contexts(model)
            for seed in grid.config.seeds
            for design in grid.designs(dataset)
        ],
        sweeps=[
            grid.trial(model, dataset, "mean", design, min(grid.config.seeds), sweep=True)
            for dataset in grid.datasets
            for model in grid.models
            for design in grid.designs(dataset)
            if grid.sweeps(model)
        ],
        geometries=[
            grid.geometry(model, dataset, min(grid.config.seeds))
            for dataset in grid.datasets
            for model in grid.models
            if any(design.task.locates for design in grid.designs(dataset))
        ],
    ),
)


rule strict_scores:
    """Gather the strict protocol, as `scores` does."""
    input:
        **strict.inputs(
            "results/strict/scores.csv",
            fits=lambda study: study.comparison.trials,
            sweeps=lambda study: study.sweeps,
            places=lambda study: study.comparison.datasets,
        ),
        optional=strict.tried(checkpoints.try_fetch),
    output:
        scores=report("results/strict/scores.csv", category="The strict protocol"),
        predictions="results/strict/predictions.parquet",
    log:
        "results/logs/strict_scores.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=2000,
    params:
        strict=strict.parcel,
    script:
        "../scripts/strict_scores.py"


rule report:
    """Write both protocols as one page, with its figures and LaTeX tables beside it."""
    input:
        **strict.inputs(
            "results/report.html",
            strict=lambda study: study,
            companions=lambda study: ["results/tables.md", "results/strict/scores.csv"],
        ),
        **paper.inputs(
            "results/report.html",
            paper=lambda study: study,
        ),
        optional=strict.tried(checkpoints.try_fetch),
    output:
        report=report("results/report.html", category="The strict protocol"),
        figures=report(
            directory("results/strict/figures"),
            patterns=["{name}.png"],
            category="The strict protocol",
        ),
        latex=report(
            directory("results/strict/latex"),
            patterns=["{name}.tex"],
            category="The strict protocol",
        ),
    log:
        "results/logs/report.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=3000,
    params:
        strict=strict.parcel,
        paper=paper.parcel,
    script:
        "../scripts/report.py"

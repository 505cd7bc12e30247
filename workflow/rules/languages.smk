from placeprobe.studies.languages.grid import LanguageGrid

# The models include the two baselines, and a design is the GPS task with one split.
languages = plan.study(
    LanguageGrid,
    lambda grid: grid.study(
        crossings=[
            grid.crossing(
                model,
                dataset,
                design,
                spoken=[grid.spoken(model, dataset, code) for code in grid.languages_of(model)],
            )
            for dataset in grid.datasets
            for design in grid.designs(dataset)
            for model in grid.models
        ]
    ),
)


rule transfer:
    """Fit a probe and its controls in each language, and test them in every language."""
    input:
        vectors=plan.reads(lambda transfer: transfer.spoken),
        places=plan.reads(lambda transfer: transfer.places),
        common=plan.reads(lambda transfer: transfer.common),
    output:
        multiext(
            "results/pieces/transfers/{model}/{dataset}/{split}-seed{seed}.{digest}",
            ".npy",
            ".json",
            ".sha256",
        ),
    log:
        "results/logs/transfers/{model}/{dataset}/{split}-seed{seed}.{digest}.log",
    group:
        plan.if_small("small_transfer")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=plan.mem_mb,
        runtime=plan.runtime,
    params:
        recipe=plan.recipe_for_job,
    script:
        MAKE


rule languages_report:
    """Score each pair of languages, and each language at home."""
    input:
        **languages.inputs("results/languages.md", pieces=lambda study: study),
        optional=languages.tried(checkpoints.try_fetch),
    output:
        report=report(update("results/languages.md"), category="Languages"),
        scores=report(update("results/languages/scores.csv"), category="Languages"),
    log:
        "results/logs/languages_report.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=languages.mem_mb,
    params:
        languages=languages.study_for_job,
    script:
        "../scripts/languages_report.py"

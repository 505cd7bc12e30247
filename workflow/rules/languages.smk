from placeprobe.studies.languages.grid import LanguageGrid

# The models include the two baselines, and a design is the GPS task with one split.
languages = plan.study(
    LanguageGrid,
    transfers=lambda grid: [
        grid.transfer(
            model,
            dataset,
            design,
            vectors=[grid.vectors(model, dataset, code) for code in grid.languages_of(model)],
        )
        for dataset in grid.datasets
        for design in grid.designs(dataset)
        for model in grid.models
    ],
)


rule transfer:
    """Fit a probe and its controls in each language, and test them in every language."""
    input:
        **plan.reads("vectors", "places", "common"),
    output:
        **piece(
            "results/pieces/transfers/{model}/{dataset}/{split}-seed{seed}.{digest}", errors=".npy"
        ),
    log:
        "results/logs/transfers/{model}/{dataset}/{split}-seed{seed}.{digest}.log",
    group:
        plan.if_small("small_transfer")
    conda:
        ENVIRONMENT
    resources:
        **plan.resources,
    params:
        recipe=plan.recipe_for_job,
    script:
        "../scripts/transfer.py"


rule languages_report:
    """Score each pair of languages, and each language in the countries that speak it."""
    input:
        **languages.inputs("results/languages.md"),
    output:
        report=public_file("results/languages.md", "Languages"),
        scores=public_file("results/languages/scores.csv", "Languages"),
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
        "../scripts/reports/languages_report.py"

from placeprobe.studies.nplm.grid import NplmGrid

nplm = plan.study(
    NplmGrid,
    lambda grid: [
        grid.stack(experiment, seeds)
        for experiment in grid.experiments
        for seeds in grid.blocks_of_seeds(experiment)
    ],
)


rule nplm_train:
    """Train the toy model on one experiment, with a block of seeds as one stack."""
    output:
        multiext("results/pieces/nplm/{corpus}/seed{seed}.{digest}", ".npy", ".json", ".sha256"),
    log:
        "results/logs/nplm/{corpus}/seed{seed}.{digest}.log",
    group:
        plan.if_small("small_nplm_train")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=plan.mem_mb,
        runtime=plan.runtime,
    params:
        recipe=plan.recipe_for_job,
    script:
        MAKE


rule nplm_report:
    """Tell the toy study in tables and figures, and export the trained embeddings."""
    input:
        **nplm.inputs(
            "results/nplm.md",
            trainings=lambda study: study,
        ),
    output:
        report=report(update("results/nplm.md"), category="The toy language model"),
        runs=report(update("results/nplm/runs.csv"), category="The toy language model"),
        figures=report(
            update(directory("results/nplm/figures")),
            patterns=["{name}.png"],
            category="The toy language model",
        ),
        vectors=update(directory("results/nplm/vectors")),
    log:
        "results/logs/nplm_report.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=2000,
    params:
        nplm=nplm.study_for_job,
    script:
        "../scripts/nplm_report.py"

from placeprobe.studies.nplm.grid import NplmGrid

nplm = plan.study(
    NplmGrid,
    blocks=lambda grid: [
        grid.block(experiment, seeds)
        for experiment in grid.experiments
        for seeds in grid.blocks_of_seeds(experiment)
    ],
)


rule nplm_train:
    """Train the toy model on one experiment, with a block of seeds at once."""
    output:
        **piece("results/pieces/nplm/{corpus}/seed{seed}.{digest}", vectors=".npy"),
    log:
        "results/logs/nplm/{corpus}/seed{seed}.{digest}.log",
    group:
        plan.if_small("small_nplm_train")
    conda:
        ENVIRONMENT
    resources:
        **plan.resources,
    params:
        recipe=plan.recipe_for_job,
    script:
        "../scripts/nplm_train.py"


rule nplm_report:
    """Write the tables and figures of the toy study, and export the trained embeddings."""
    input:
        **nplm.inputs("results/nplm.md"),
    output:
        report=public_file("results/nplm.md", "The toy language model"),
        runs=public_file("results/nplm/runs.csv", "The toy language model"),
        figures=public_folder("results/nplm/figures", "png", "The toy language model"),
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
        "../scripts/reports/nplm_report.py"

from placeprobe.studies.atlas.grid import AtlasGrid

# A run is one training. Its checkpoints go through `embed`, `average` and `probe`.
atlas = plan.study(
    AtlasGrid,
    trials=lambda grid: [
        grid.trial(run, step, dataset, design, seed)
        for dataset in grid.datasets
        for model in grid.settings.models
        for training_seed in grid.seeds(model)
        for run in grid.runs(model, training_seed)  # on the real and the shuffled corpus
        for design in grid.designs(dataset)
        for step in run.steps
        for seed in run.probe_seeds
    ],
    within_groups=lambda grid: [
        grid.within_groups(run, step, dataset, design, seed)
        for dataset in grid.datasets
        for model in grid.tuned_models
        for training_seed in grid.seeds(model)
        for run in grid.runs(model, training_seed)
        for design in grid.designs(dataset)
        for step in (0, run.steps[-1])
        for seed in run.probe_seeds
        if design.task.locates
    ],
    drifts=lambda grid: [
        grid.drift(run, dataset)
        for dataset in grid.datasets
        for model in grid.settings.models
        for run in grid.runs(model, grid.seeds(model)[0])
    ],
)


rule atlas_corpus:
    """Write the atlas, and its control with the names shuffled."""
    input:
        **plan.reads("places"),
    output:
        **piece("results/pieces/corpora/atlas.{digest}", real=".real.txt", shuffled=".shuffled.txt"),
    log:
        "results/logs/corpora/atlas.{digest}.log",
    group:
        plan.if_small("small_atlas_corpus")
    conda:
        ENVIRONMENT
    resources:
        **plan.resources,
    params:
        recipe=plan.recipe_for_job,
    script:
        "../scripts/atlas_corpus.py"


rule atlas_finetune:
    """Fine-tune a model on a corpus. After a crash it goes on from its last checkpoint."""
    input:
        **plan.reads("corpus", "base"),
    output:
        **piece("results/pieces/finetuned/{model}/{corpus}.{digest}"),
        checkpoints=directory("results/pieces/finetuned/{model}/{corpus}.{digest}"),
    log:
        "results/logs/finetuned/{model}/{corpus}.{digest}.log",
    conda:
        ENVIRONMENT
    resources:
        **plan.resources,
    params:
        recipe=plan.recipe_for_job,
    script:
        "../scripts/atlas_finetune.py"


rule atlas_toy:
    """Train the toy model on a corpus."""
    input:
        **plan.reads("corpus"),
    output:
        **piece("results/pieces/toys/{corpus}-seed{seed}.{digest}"),
        checkpoints=directory("results/pieces/toys/{corpus}-seed{seed}.{digest}"),
    log:
        "results/logs/toys/{corpus}-seed{seed}.{digest}.log",
    group:
        plan.if_small("small_atlas_toy")
    conda:
        ENVIRONMENT
    resources:
        **plan.resources,
    params:
        recipe=plan.recipe_for_job,
    script:
        "../scripts/atlas_toy.py"


rule atlas_groups:
    """Fit a probe to the mentioned places alone, and to the unmentioned ones."""
    input:
        **plan.reads("vectors", "places", "corpus"),
    output:
        **piece(
            "results/pieces/groups/{model}/{dataset}/{task}/{probe}-{split}-seed{seed}-p{block}.{digest}",
            predictions=".parquet",
        ),
    log:
        "results/logs/groups/{model}/{dataset}/{task}/{probe}-{split}-seed{seed}-p{block}.{digest}.log",
    group:
        plan.if_small("small_atlas_groups")
    conda:
        ENVIRONMENT
    resources:
        **plan.resources,
    params:
        recipe=plan.recipe_for_job,
    script:
        "../scripts/atlas_groups.py"


rule atlas_drift:
    """Measure how far each layer's vectors have moved."""
    input:
        **plan.reads("before", "after", "places", "corpus"),
    output:
        **piece("results/pieces/drift/{model}/{dataset}.{digest}"),
    log:
        "results/logs/drift/{model}/{dataset}.{digest}.log",
    group:
        plan.if_small("small_atlas_drift")
    conda:
        ENVIRONMENT
    resources:
        **plan.resources,
    params:
        recipe=plan.recipe_for_job,
    script:
        "../scripts/atlas_drift.py"


rule atlas_report:
    """Write the tables and figures of the atlas study."""
    input:
        **atlas.inputs("results/atlas.md"),
    output:
        report=public_file("results/atlas.md", "The atlas study"),
        scores=public_file("results/atlas/scores.csv", "The atlas study"),
        within=public_file("results/atlas/within_groups.csv", "The atlas study"),
        figures=public_folder("results/atlas/figures", "png", "The atlas study"),
    log:
        "results/logs/atlas_report.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=atlas.mem_mb,
    params:
        atlas=atlas.study_for_job,
    script:
        "../scripts/reports/atlas_report.py"

from placeprobe.studies.atlas.grid import AtlasGrid

# A run is one training. Its checkpoints go through `embed`, `average` and `probe`.
atlas = plan.study(
    AtlasGrid,
    lambda grid: grid.study(
        moments=[
            grid.moment(run, step, dataset, design, seed)
            for dataset in grid.datasets
            for model in grid.config.atlas.models
            for training_seed in grid.seeds(model)
            for run in grid.runs(model, training_seed)  # on the real and the shuffled corpus
            for design in grid.designs(dataset)
            for step in run.steps
            for seed in run.probe_seeds
        ],
        within_groups=[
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
        moves=[
            grid.move(run, dataset)
            for dataset in grid.datasets
            for model in grid.config.atlas.models
            for run in grid.runs(model, grid.seeds(model)[0])
        ],
    ),
)


rule atlas_corpus:
    """Write the atlas, and its control with the names shuffled."""
    input:
        places=plan.reads(lambda corpus: corpus.places),
    output:
        multiext(
            "results/pieces/corpora/atlas.{digest}",
            ".real.txt",
            ".shuffled.txt",
            ".json",
            ".sha256",
        ),
    log:
        "results/logs/corpora/atlas.{digest}.log",
    group:
        plan.if_small("small_atlas_corpus")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=plan.mem_mb,
        runtime=plan.runtime,
    params:
        recipe=plan.recipe_for_job,
    script:
        MAKE


rule atlas_finetune:
    """Fine-tune a model on a corpus. After a crash it goes on from its last checkpoint."""
    input:
        corpus=plan.reads(lambda run: run.corpus),
        model=plan.reads(lambda run: run.base),
    output:
        checkpoints=directory("results/pieces/finetuned/{model}/{corpus}.{digest}"),
        files=multiext("results/pieces/finetuned/{model}/{corpus}.{digest}", ".json", ".sha256"),
    log:
        "results/logs/finetuned/{model}/{corpus}.{digest}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=plan.mem_mb,
        runtime=plan.runtime,
        gpu=plan.gpu,
    params:
        recipe=plan.recipe_for_job,
    script:
        MAKE


rule atlas_toy:
    """Train the toy model on a corpus."""
    input:
        corpus=plan.reads(lambda run: run.corpus),
    output:
        checkpoints=directory("results/pieces/toys/{corpus}-seed{seed}.{digest}"),
        files=multiext("results/pieces/toys/{corpus}-seed{seed}.{digest}", ".json", ".sha256"),
    log:
        "results/logs/toys/{corpus}-seed{seed}.{digest}.log",
    group:
        plan.if_small("small_atlas_toy")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=plan.mem_mb,
        runtime=plan.runtime,
    params:
        recipe=plan.recipe_for_job,
    script:
        MAKE


rule atlas_groups:
    """Fit a probe to the mentioned places alone, and to the unmentioned ones."""
    input:
        vectors=plan.reads(lambda fit: fit.vectors),
        places=plan.reads(lambda fit: fit.places),
        corpus=plan.reads(lambda fit: fit.corpus),
    output:
        multiext(
            "results/pieces/groups/{model}/{dataset}/{task}/{probe}-{split}-seed{seed}-p{block}.{digest}",
            ".parquet",
            ".json",
            ".sha256",
        ),
    log:
        "results/logs/groups/{model}/{dataset}/{task}/{probe}-{split}-seed{seed}-p{block}.{digest}.log",
    group:
        plan.if_small("small_atlas_groups")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=plan.mem_mb,
        runtime=plan.runtime,
        gpu=plan.gpu,
    params:
        recipe=plan.recipe_for_job,
    script:
        MAKE


rule atlas_drift:
    """Measure how far each layer's vectors have moved."""
    input:
        before=plan.reads(lambda drift: drift.before),
        after=plan.reads(lambda drift: drift.after),
        places=plan.reads(lambda drift: drift.places),
        corpus=plan.reads(lambda drift: drift.corpus),
    output:
        multiext("results/pieces/drift/{model}/{dataset}.{digest}", ".json", ".sha256"),
    log:
        "results/logs/drift/{model}/{dataset}.{digest}.log",
    group:
        plan.if_small("small_atlas_drift")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=plan.mem_mb,
        runtime=plan.runtime,
    params:
        recipe=plan.recipe_for_job,
    script:
        MAKE


rule atlas_report:
    """Tell the atlas study in tables and figures."""
    input:
        **atlas.inputs(
            "results/atlas.md",
            pieces=lambda study: study,
        ),
    output:
        report=report(update("results/atlas.md"), category="The atlas study"),
        scores=report(update("results/atlas/scores.csv"), category="The atlas study"),
        within=report(update("results/atlas/within_groups.csv"), category="The atlas study"),
        figures=report(
            update(directory("results/atlas/figures")),
            patterns=["{name}.png"],
            category="The atlas study",
        ),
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
        "../scripts/atlas_report.py"

from placeprobe.studies.ask.grid import AskGrid

ask = plan.study(
    AskGrid,
    lambda grid: grid.study(
        topics=[
            grid.topic(dataset, question)
            for dataset in grid.datasets
            for question in grid.questions(dataset)
        ],
        askings=[
            grid.asking(model, dataset, question, template)
            for dataset in grid.datasets
            for model in grid.models
            for question in grid.questions(dataset)
            for template in grid.config.ask.templates(question)
        ],
        # What a model says is set beside what this probe reads from it.
        probes=[
            grid.probe(model, dataset)
            for dataset in grid.datasets
            for model in grid.models
            if grid.questions(dataset)
        ],
    ),
)


rule ask_model:
    """Find a model's best answer for each of a shard of names, in one wording."""
    input:
        model=plan.reads(lambda answers: answers.language_model),
    output:
        multiext("results/pieces/answers/{model}/{dataset}/{template}.{digest}", ".json", ".sha256"),
    log:
        "results/logs/answers/{model}/{dataset}/{template}.{digest}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=plan.mem_mb,
        runtime=plan.runtime,
        gpu=plan.gpu,
        nodes=1,
    params:
        recipe=plan.recipe_for_job,
    script:
        MAKE


rule ask_spelling:
    """Answer a question from the spelling of the names alone."""
    output:
        multiext("results/pieces/spelt/{dataset}.{digest}", ".json", ".sha256"),
    log:
        "results/logs/spelt/{dataset}.{digest}.log",
    group:
        plan.if_small("small_ask_spelling")
    conda:
        ENVIRONMENT
    resources:
        mem_mb=plan.mem_mb,
        runtime=plan.runtime,
    params:
        recipe=plan.recipe_for_job,
    script:
        MAKE


rule ask_report:
    """Score the answers, and cross them with the probe."""
    input:
        **ask.inputs("results/ask.md", pieces=lambda study: study),
        optional=ask.tried(checkpoints.try_fetch),
    output:
        report=report(update("results/ask.md"), category="Asking"),
        scores=report(update("results/ask/scores.csv"), category="Asking"),
        answers=report(update("results/ask/answers.csv"), category="Asking"),
        figures=report(
            update(directory("results/ask/figures")), patterns=["{name}.png"], category="Asking"
        ),
    log:
        "results/logs/ask_report.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=ask.mem_mb,
    params:
        ask=ask.study_for_job,
    script:
        "../scripts/ask_report.py"

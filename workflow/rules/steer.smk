from placeprobe.studies.steer.grid import SteerGrid

steer = plan.study(
    SteerGrid,
    lambda grid: grid.study(
        plain=[grid.steered(model) for model in grid.models],
        edited=[
            grid.steered(model, layer, edit, strength)
            for model in grid.models
            for layer in grid.layers
            for edit in grid.edits
            for strength in grid.strengths(edit)
        ],
    ),
)


rule steer_states:
    """Store the names' mean states at each layer, to which the edits are fitted."""
    input:
        model=plan.reads(lambda states: states.language_model),
    output:
        multiext("results/pieces/states/{model}/{dataset}.{digest}", ".npy", ".json", ".sha256"),
    log:
        "results/logs/states/{model}/{dataset}.{digest}.log",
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


rule steer_model:
    """Edit the held-out names' states at one layer, and ask again."""
    input:
        states=plan.reads(lambda steering: steering.states),
        model=plan.reads(lambda steering: steering.states.language_model),
    output:
        multiext(
            "results/pieces/steered/{model}/{dataset}/{edit}-{layer}-x{strength}.{digest}",
            ".json",
            ".sha256",
        ),
    log:
        "results/logs/steered/{model}/{dataset}/{edit}-{layer}-x{strength}.{digest}.log",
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


rule steer_report:
    """Count how far the answers moved."""
    input:
        **steer.inputs("results/steer.md", pieces=lambda study: study),
        optional=steer.tried(checkpoints.try_fetch),
    output:
        report=report(update("results/steer.md"), category="Steering"),
        scores=report(update("results/steer/scores.csv"), category="Steering"),
        answers=report(update("results/steer/answers.csv"), category="Steering"),
        figures=report(
            update(directory("results/steer/figures")),
            patterns=["{name}.png"],
            category="Steering",
        ),
    log:
        "results/logs/steer_report.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=steer.mem_mb,
    params:
        steer=steer.study_for_job,
    script:
        "../scripts/steer_report.py"

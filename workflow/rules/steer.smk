from placeprobe.studies.steer.grid import SteerGrid

steer = plan.study(
    SteerGrid,
    plain=lambda grid: [grid.steered(model) for model in grid.models],
    edited=lambda grid: [
        grid.steered(model, layer, edit, strength)
        for model in grid.models
        for layer in grid.layers
        for edit in grid.edits
        for strength in grid.strengths(edit)
    ],
)


rule steer_states:
    """Store the names' mean states at each layer, to which the edits are fitted."""
    input:
        **plan.reads("language_model"),
    output:
        **piece("results/pieces/states/{model}/{dataset}.{digest}", states=".npy"),
    log:
        "results/logs/states/{model}/{dataset}.{digest}.log",
    conda:
        ENVIRONMENT
    resources:
        **plan.resources,
        nodes=1,
    params:
        recipe=plan.recipe_for_job,
    script:
        "../scripts/steer_states.py"


rule steer_model:
    """Edit the held-out names' states at one layer, and ask again."""
    input:
        **plan.reads("states", "language_model"),
    output:
        **piece("results/pieces/steered/{model}/{dataset}/{edit}-{layer}-x{strength}.{digest}"),
    log:
        "results/logs/steered/{model}/{dataset}/{edit}-{layer}-x{strength}.{digest}.log",
    conda:
        ENVIRONMENT
    resources:
        **plan.resources,
        nodes=1,
    params:
        recipe=plan.recipe_for_job,
    script:
        "../scripts/steer_model.py"


rule steer_report:
    """Count how often each edit moved the answer toward its goal."""
    input:
        **steer.inputs("results/steer.md"),
    output:
        report=public_file("results/steer.md", "Steering"),
        scores=public_file("results/steer/scores.csv", "Steering"),
        answers=public_file("results/steer/answers.csv", "Steering"),
        figures=public_folder("results/steer/figures", "png", "Steering"),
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
        "../scripts/reports/steer_report.py"

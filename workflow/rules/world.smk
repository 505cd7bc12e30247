from placeprobe.studies.world.grid import WorldGrid

# The models include the two baselines.
world = plan.study(
    WorldGrid,
    trials=lambda grid: [grid.last_layer(model) for model in grid.models],
    sweeps=lambda grid: [grid.sweep(model) for model in grid.models if grid.sweeps(model)],
)


rule world_report:
    """Choose a layer on the training rows, and show the test scores beside the published ones."""
    input:
        **world.inputs("results/world.md"),
    output:
        report=public_file("results/world.md", "World"),
        scores=public_file("results/world/scores.csv", "World"),
        figures=public_folder("results/world/figures", "png", "World"),
    log:
        "results/logs/world_report.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=world.mem_mb,
    params:
        world=world.study_for_job,
    script:
        "../scripts/reports/world_report.py"

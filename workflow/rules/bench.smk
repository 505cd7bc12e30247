from placeprobe.studies.bench import suite
from placeprobe.studies.bench.grid import BenchGrid

# The references ship as results, so `grid.models` are only the new ones.
bench = plan.study(
    BenchGrid,
    lambda grid: grid.study(
        runs=[
            grid.run(
                model,
                fits=[grid.fit(model, event) for event in suite.PROBED],
                asking=grid.asking(model),
            )
            for model in grid.models
        ]
    ),
)


rule count_parameters:
    """Count a model's parameters, without reading them."""
    input:
        model=plan.reads(lambda parameters: parameters.weights),
    output:
        multiext("results/pieces/parameters/{model}.{digest}", ".json", ".sha256"),
    log:
        "results/logs/parameters/{model}.{digest}.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=plan.mem_mb,
    params:
        recipe=plan.recipe_for_job,
    script:
        MAKE


rule bench_result:
    """Write a model's score for every place as one file, to send or to ship as a reference."""
    input:
        bench.each("results/bench/{model}.bench", lambda study, model: study.behind(model)),
    output:
        result=update("results/bench/{model}.bench"),
    log:
        "results/logs/bench_result/{model}.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    params:
        bench=bench.study_for_job,
    script:
        "../scripts/bench_result.py"


rule bench_report:
    """Rank the new results among the references."""
    input:
        **bench.inputs(
            "results/bench.md",
            places=lambda study: study.places,
            companions=lambda study: study.files,
        ),
    output:
        report=report(update("results/bench.md"), category="The benchmark"),
        scores=report(update("results/bench/scores.csv"), category="The benchmark"),
        differences=report(update("results/bench/differences.csv"), category="The benchmark"),
        figures=report(
            update(directory("results/bench/figures")),
            patterns=["{name}.png"],
            category="The benchmark",
        ),
        latex=update(directory("results/bench/latex")),
    log:
        "results/logs/bench_report.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
    params:
        bench=bench.study_for_job,
    script:
        "../scripts/bench_report.py"

rule strict_scores:
    """Gather the strict protocol, as `scores` does."""
    input:
        **jobs.study("strict", checkpoints),
    output:
        scores="results/strict/scores.csv",
        predictions="results/strict/predictions.parquet",
    log:
        "results/logs/strict_scores.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
    params:
        settings=jobs.index("strict"),
    script:
        "../scripts/scores.py"


rule report:
    """Write both protocols as one page, with its figures and LaTeX tables beside it."""
    input:
        **jobs.study("strict", checkpoints),
        tables="results/tables.md",
        scores="results/strict/scores.csv",
    output:
        report="results/report.html",
        figures=directory("results/strict/figures"),
        latex=directory("results/strict/latex"),
    log:
        "results/logs/report.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=3000,
    params:
        settings=jobs.index("strict"),
        paper=jobs.index("paper"),
    script:
        "../scripts/report.py"

from placeprobe.workflow.prune import preview, pruning


rule prune:
    """Delete the pieces and logs that neither the config nor a run in progress uses."""
    input:
        nothing=lambda wildcards: preview(plan),
    log:
        "results/logs/prune.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=500,
    params:
        pruning=lambda wildcards: pruning(plan),
    script:
        "../scripts/prune.py"

from placeprobe.workflow.pinning import PinnedGrid

pinned = plan.study(PinnedGrid)


rule pin:
    """Write the config with every revision and checksum. The report rules also write this file."""
    input:
        **pinned.inputs("results/pinned.yaml"),
    output:
        pinned=update("results/pinned.yaml"),
    log:
        "results/logs/pin.log",
    localrule: True
    conda:
        ENVIRONMENT
    resources:
        mem_mb=500,
    params:
        pinned=pinned.study_for_job,
    script:
        "../scripts/reports/pin.py"

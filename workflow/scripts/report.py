from placeprobe.files import read_csv
from placeprobe.studies.strict.findings import Findings
from placeprobe.studies.strict.report import write_report
from placeprobe.studies.strict.results import StrictResults
from placeprobe.workflow.job import publishing

with publishing(snakemake) as strict:
    summary, differences = (read_csv(f"results/strict/{n}.csv") for n in ("summary", "differences"))
    findings, output = Findings(StrictResults(strict), summary, differences), snakemake.output
    write_report(
        findings, snakemake.params.paper.study, output.report, output.figures, output.latex
    )

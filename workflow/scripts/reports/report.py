from placeprobe.files import read_csv, write_text
from placeprobe.reporting.markup import write_markdown
from placeprobe.reporting.other_reports import report_section
from placeprobe.studies.strict.findings import Findings
from placeprobe.studies.strict.report import findings_document, report_page
from placeprobe.studies.strict.results import StrictResults
from placeprobe.workflow.job import publishing
from placeprobe.workflow.stamps import Watched

other_reports = Watched.now(snakemake.params.other_reports, snakemake.params.outdated)
paper = snakemake.params.paper
with publishing(snakemake, other_reports) as (strict, output):
    summary, differences = (read_csv(f"results/strict/{n}.csv") for n in ("summary", "differences"))
    findings = Findings(StrictResults(strict), summary, differences)
    tables = paper.study if paper else None
    studies = [
        report_section(path, path in other_reports.outdated) for path in other_reports.present
    ]
    page = report_page(findings, tables, studies, output.figures, output.latex)
    write_text(output.report, page)
    write_markdown(output.findings, findings_document(findings))

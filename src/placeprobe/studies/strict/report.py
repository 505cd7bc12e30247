"""The report: both protocols on one page that needs no network."""

import base64
from dataclasses import replace
from pathlib import Path

import jinja2

from placeprobe.files import PathLike, write_text
from placeprobe.reporting.document import Block, Heading, Table
from placeprobe.reporting.markup import latex
from placeprobe.studies.common import sections
from placeprobe.studies.paper.grid import Paper
from placeprobe.studies.paper.similarity import without_similarity
from placeprobe.studies.paper.tables import paper_results
from placeprobe.studies.strict import bias, curves
from placeprobe.studies.strict.explorer import explorer, save_maps
from placeprobe.studies.strict.findings import Findings
from placeprobe.studies.strict.results import strict_scores
from placeprobe.text import slug


def write_report(
    findings: Findings,
    paper: Paper,
    page: PathLike,
    figure_folder: PathLike,
    latex_folder: PathLike,
) -> None:
    Path(figure_folder).mkdir(parents=True, exist_ok=True)
    results, comparison = findings.results, findings.results.comparison
    scores = strict_scores(results.study)
    top = [*([comparison.note] if comparison.note else []), *findings.overview()]
    own_probes = [(f"strict.{name}", probe) for name, probe in comparison.probes]
    body: list[Block] = [
        Heading("The strict protocol"),
        *findings.details(scores),
        *findings.paired(),
        *curves.layers(results, scores, figure_folder),
        *curves.anchors(results, figure_folder),
        *bias.breakdowns(results),
        *bias.bias(results),
        *bias.extremes(results),
        Heading("The paper's protocol"),
        *(
            Heading(block.text, 3) if isinstance(block, Heading) else block
            for block in [*paper_results(paper, figure_folder), *sections.limits(paper.comparison)]
        ),
        *sections.coverage(comparison),
        *sections.unmeasured(
            comparison.labels,
            [*comparison.trials, *paper.comparison.trials],
            without_similarity(paper),
        ),
        *sections.left_out(comparison.left_out),
        *sections.provenance(replace(comparison, probes=paper.comparison.probes + own_probes)),
    ]
    for table in (block for block in [*top, *body] if isinstance(block, Table)):
        write_text(Path(latex_folder, f"{slug(table.name)}.tex"), latex(table))
    save_maps(results, figure_folder)

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("placeprobe.studies.strict", "page"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    templates.filters["inline"] = lambda path: base64.b64encode(Path(path).read_bytes()).decode()
    content = {"findings": top, "body": body, "explorer": explorer(results)}
    write_text(page, templates.get_template("report.html").render(content))

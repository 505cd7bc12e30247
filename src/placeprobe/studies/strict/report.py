"""The report's sections, in the order of a reader's questions."""

from dataclasses import replace
from pathlib import Path

from placeprobe.files import PathLike, write_text
from placeprobe.reporting import sections
from placeprobe.reporting.document import Block, Heading, Table
from placeprobe.reporting.markup import latex
from placeprobe.reporting.webpage import Chart, Fold, Map, Section, webpage
from placeprobe.scoring.study import Comparison
from placeprobe.studies.paper.grid import Paper
from placeprobe.studies.paper.similarity import without_similarity
from placeprobe.studies.paper.tables import paper_results
from placeprobe.studies.strict import answer, bias, curves
from placeprobe.studies.strict.explorer import explorer, save_maps
from placeprobe.studies.strict.findings import Findings
from placeprobe.studies.strict.results import strict_scores
from placeprobe.text import slug


def findings_document(findings: Findings) -> list[Block]:
    return [Heading("What was found", 1), *answer.in_words(findings), *answer.glance(findings)]


def report_page(
    findings: Findings,
    paper: Paper | None,
    other_reports: list[Section],
    figure_folder: PathLike,
    latex_folder: PathLike,
) -> str:
    """The page's HTML. Its figures and LaTeX tables are saved in the two folders."""
    for folder in (figure_folder, latex_folder):
        Path(folder).mkdir(parents=True, exist_ok=True)
    results, mapped = findings.results, explorer(findings.results)
    charts = [Chart(answer.ROLES, answer.rankings(findings))] if results.settings else []
    scores = [
        *findings.overview(),
        Fold("Paired differences", findings.paired()),
        Fold("Controls and further metrics", findings.details(strict_scores(results.study))),
    ]
    shown, further = bias.bias(results)
    errors = (
        [*shown, Fold("Further breakdowns", [*further, *bias.extremes(results)])] if shown else []
    )
    parts = [
        Section(
            "findings",
            "What was found",
            [*answer.in_words(findings), *charts, *answer.glance(findings)],
        ),
        Section("maps", "Where is each place put?", [Map(mapped)] if mapped else []),
        Section("scores", "Every score", [*scores] if results.settings else []),
        Section("errors", "Where are the errors?", [*errors, *bias.breakdowns(results)]),
        Section("layers", "Which layer knows most?", [*curves.layers(findings, figure_folder)]),
        Section("anchors", "Do they know the way?", [*curves.anchors(results, figure_folder)]),
        *other_reports,
        Section("paper", "The paper's protocol", _paper(paper, figure_folder)),
        Section("method", "What was run", _method(results.comparison, paper)),
    ]
    for block in (block for part in parts for block in part.unfolded()):
        if isinstance(block, Table):
            write_text(Path(latex_folder, f"{slug(block.name)}.tex"), latex(block))
    save_maps(results, figure_folder)
    return webpage([part for part in parts if part.blocks])


def _paper(paper: Paper | None, folder: PathLike) -> list[Fold]:
    if paper is None:
        return []
    blocks = [*paper_results(paper, folder), *sections.limits(paper.comparison)]
    return [Fold("The tables of “Do Language Models Know the Way to Rome?”", blocks)]


def _method(comparison: Comparison, paper: Paper | None) -> list[Block | Fold]:
    probes = [(f"strict.{name}", probe) for name, probe in comparison.probes]
    trials, others = comparison.trials, []
    if paper:
        probes = paper.comparison.probes + probes
        trials, others = trials + paper.comparison.trials, without_similarity(paper)
    details = [
        *sections.coverage(comparison),
        *sections.provenance(replace(comparison, probes=probes)),
    ]
    return [
        *sections.unavailable(comparison.models),
        *sections.unmeasured(comparison.labels, trials, others),
        *sections.left_out(comparison.left_out),
        Fold("Coverage, models, places and settings", details),
    ]

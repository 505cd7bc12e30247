"""The page's sections, in the order of a reader's questions."""

from dataclasses import replace

from placeprobe.reporting import sections
from placeprobe.reporting.document import Block, Heading
from placeprobe.reporting.webpage import Chart, Fold, Map, Section
from placeprobe.reporting.what_was_run import what_was_run
from placeprobe.scoring.study import ProbingStudy
from placeprobe.studies.strict import bias, curves, opening
from placeprobe.studies.strict.explorer import explorer
from placeprobe.studies.strict.findings import Findings
from placeprobe.studies.strict.results import strict_scores


def findings_document(findings: Findings) -> list[Block]:
    return [Heading("What was found", 1), *opening.in_words(findings), *opening.glance(findings)]


def page_sections(
    findings: Findings, others: list[Section], paper: ProbingStudy | None
) -> list[Section]:
    """`others` are the other studies' sections. `paper` is the paper's protocol, if it is shown."""
    results, mapped = findings.results, explorer(findings.results)
    charts = [Chart(opening.ROLES, opening.rankings(findings))] if results.conditions else []
    found = [*opening.in_words(findings), *charts, *opening.glance(findings)]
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
        Section("findings", "What was found", found),
        Section("maps", "Where is each place put?", [Map(mapped)] if mapped else []),
        Section("scores", "Every score", scores if results.conditions else []),
        Section("errors", "Where are the errors?", [*errors, *bias.breakdowns(results)]),
        Section("layers", "Which layer knows most?", curves.layers(findings)),
        Section("anchors", "Do they know the way?", curves.anchors(results)),
        *others,
        Section("method", "What was run", _method(results.study, paper)),
    ]
    return [part for part in parts if part.blocks]


def _method(study: ProbingStudy, paper: ProbingStudy | None) -> list[Block | Fold]:
    renamed = replace(study, probes=[(f"strict.{name}", probe) for name, probe in study.probes])
    settings = (paper.settings() if paper else {}) | renamed.settings()
    details = [*sections.coverage(study), *what_was_run(study, settings)]
    return [
        *sections.unavailable(study.models),
        *sections.unmeasured(study.unmeasured() + (paper.unmeasured() if paper else [])),
        *sections.left_out(study.left_out),
        Fold("Coverage, models, places and settings", details),
    ]

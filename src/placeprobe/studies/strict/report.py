"""The report: both protocols on one page that needs no network."""

import base64
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2
from matplotlib import colormaps
from matplotlib.colors import to_hex

from placeprobe.files import PathLike, write_text
from placeprobe.reporting import figures, maps
from placeprobe.reporting.document import Block, Heading, Table
from placeprobe.reporting.markup import latex
from placeprobe.studies.common import sections
from placeprobe.studies.paper.grid import Paper
from placeprobe.studies.paper.tables import paper_results
from placeprobe.studies.strict import bias, curves
from placeprobe.studies.strict.findings import Findings
from placeprobe.studies.strict.results import StrictResults, strict_scores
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
        *bias.bias(results),
        *bias.extremes(results),
        Heading("The paper's protocol"),
        *(
            Heading(block.text, 3) if isinstance(block, Heading) else block
            for block in [*paper_results(paper, figure_folder), *sections.limits(paper.comparison)]
        ),
        *sections.coverage(comparison),
        *sections.left_out(comparison.left_out),
        *sections.provenance(replace(comparison, probes=paper.comparison.probes + own_probes)),
    ]
    for table in (block for block in [*top, *body] if isinstance(block, Table)):
        write_text(Path(latex_folder, f"{slug(table.name)}.tex"), latex(table))
    _save_maps(results, figure_folder)

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("placeprobe.studies.strict", "page"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    templates.filters["inline"] = lambda path: base64.b64encode(Path(path).read_bytes()).decode()
    content = {"findings": top, "body": body, "explorer": _explorer(results)}
    write_text(page, templates.get_template("report.html").render(content))


def _save_maps(results: StrictResults, folder: PathLike) -> None:
    taken: set[str] = set()
    for setting in results.mapped:
        for model, examples in results.examples(setting).items():
            name = f"map-{slug(setting.name)}-{slug(model)}"
            if name in taken:
                name += f"-{len(taken)}"
            taken.add(name)
            title = f"{results.labels[model]}, {setting.name}, {setting.design.split.title}"
            figures.save(maps.world_figure(setting.placed(examples), title), folder, name)


def _explorer(results: StrictResults) -> dict[str, Any] | None:
    """The data behind the page's maps and search."""
    if not results.located:
        return None
    datasets = {
        setting.name: setting.places.reindex(columns=["name", "country", "continent"])
        .fillna("")
        .join(setting.places[["latitude", "longitude"]].round(2))
        .to_dict("list")
        for setting in results.mapped
    }
    names = {"predicted_latitude": "latitude", "predicted_longitude": "longitude", "real": "km"}
    views = [
        {
            "title": f"{setting.name}, {setting.design.split.title}",
            "dataset": setting.name,
            "models": [
                setting.placed(examples)[list(names)]
                .rename(columns=names)
                .round({"latitude": 1, "longitude": 1, "km": 0})
                .reset_index(names="place")
                .to_dict("list")
                for examples in results.examples(setting).values()
            ],
        }
        for setting in results.located
    ]
    return {
        "models": [results.labels[model] for model in results.examples(results.located[0])],
        "datasets": datasets,
        "views": views,
        "coastlines": maps.coastlines(),
        "continents": maps.CONTINENT_COLOURS,
        "errorColours": [to_hex(colormaps[maps.ERROR_COLOURS](i / 31)) for i in range(32)],
        "largeError": maps.LARGE_ERROR_KM,
    }

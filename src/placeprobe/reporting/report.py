"""The report: both protocols on one page that needs no network."""

import base64
from pathlib import Path
from typing import Any

import jinja2
from matplotlib import colormaps
from matplotlib.colors import to_hex

from placeprobe.files import PathLike, write_text
from placeprobe.reporting import bias, curves, figures, maps, run, strict
from placeprobe.reporting.document import Block, Heading, Table
from placeprobe.reporting.formats import SPLIT_TITLES
from placeprobe.reporting.gather import Index
from placeprobe.reporting.markup import latex
from placeprobe.reporting.paper import paper_results
from placeprobe.reporting.strict_results import StrictResults
from placeprobe.text import slug


def write_report(
    index: Index, paper: Index, page: PathLike, figure_folder: PathLike, latex_folder: PathLike
) -> None:
    Path(figure_folder).mkdir(parents=True, exist_ok=True)
    results, note = StrictResults(index), index["settings"]["note"]
    findings = [*([note] if note else []), *strict.findings(results)]
    body: list[Block] = [
        Heading("The strict protocol"),
        *strict.details(results),
        *strict.differences(results),
        *curves.layers(results, figure_folder),
        *curves.anchors(results, figure_folder),
        *bias.bias(results),
        *bias.extremes(results),
        Heading("The paper's protocol"),
        *(
            Heading(block.text, 3) if isinstance(block, Heading) else block
            for block in [*paper_results(paper, figure_folder), *run.limits(paper)]
        ),
        *run.coverage(index),
        *run.left_out(index),
        *run.provenance(index),
    ]
    for table in (block for block in [*findings, *body] if isinstance(block, Table)):
        write_text(Path(latex_folder, f"{table.name}.tex"), latex(table))
    _save_maps(results, figure_folder)

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("placeprobe.reporting", "page"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    templates.filters["inline"] = lambda path: base64.b64encode(Path(path).read_bytes()).decode()
    content = {"findings": findings, "body": body, "explorer": _explorer(results)}
    write_text(page, templates.get_template("report.html").render(content))


def _save_maps(results: StrictResults, folder: PathLike) -> None:
    taken: set[str] = set()
    for setting in results.mapped:
        for model in setting.examples:
            name = f"map-{slug(setting.dataset)}-{slug(model)}"
            name += f"-{len(taken)}" * (name in taken)
            taken.add(name)
            title = f"{results.labels[model]}, {setting.dataset}, {SPLIT_TITLES[setting.split]}"
            figures.save(maps.world_figure(setting.placed(model), title), folder, name)


def _explorer(results: StrictResults) -> dict[str, Any] | None:
    """The data behind the page's maps and search."""
    if not results.gps:
        return None
    datasets = {
        setting.dataset: setting.places.reindex(columns=["name", "country", "continent"])
        .fillna("")
        .join(setting.places[["latitude", "longitude"]].round(2))
        .to_dict("list")
        for setting in results.mapped
    }
    names = {"predicted_latitude": "latitude", "predicted_longitude": "longitude", "real": "km"}
    views = [
        {
            "title": f"{setting.dataset}, {SPLIT_TITLES[setting.split]}",
            "dataset": setting.dataset,
            "models": [
                setting.placed(model)[list(names)]
                .rename(columns=names)
                .round({"latitude": 1, "longitude": 1, "km": 0})
                .reset_index(names="place")
                .to_dict("list")
                for model in setting.examples
            ],
        }
        for setting in results.gps
    ]
    return {
        "models": [results.labels[model] for model in results.gps[0].examples],
        "datasets": datasets,
        "views": views,
        "coastlines": maps.coastlines(),
        "continents": maps.CONTINENT_COLOURS,
        "errorColours": [to_hex(colormaps[maps.ERROR_COLOURS](i / 31)) for i in range(32)],
        "largeError": maps.LARGE_ERROR_KM,
    }

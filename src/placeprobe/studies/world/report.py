"""results/world.md"""

from pathlib import Path

from placeprobe.files import PathLike
from placeprobe.reporting import figures, sections
from placeprobe.reporting.document import Block, Heading, Image, Table
from placeprobe.scoring.bootstrap import Estimate
from placeprobe.scoring.formats import NOTHING, number
from placeprobe.studies.world.grid import PROMPT
from placeprobe.studies.world.results import Row, WorldResults, curve

#: Godey, de la Clergerie and Sagot (2024): R² of the last layer.
PUBLISHED = {"EleutherAI/pythia-160m": 0.553, "EleutherAI/pythia-1b": 0.679}
NAMES = {"all": "All names", "comma": "With a comma", "no comma": "Without"}


def world_document(results: WorldResults, folder: PathLike) -> list[Block]:
    Path(folder).mkdir(parents=True, exist_ok=True)
    comparison = results.study.comparison
    keyed = results.scores.set_index(["model", "layer", "names", "metric"])
    found = {each.Index: Estimate.of(each) for each in keyed.itertuples()}
    baselines = [each.model.name for each in comparison.models if each.model.is_baseline]
    models = [row for row in results.rows if row.model not in baselines]

    def cells(row: Row, metric: str) -> list[str]:
        own = [found[row.model, row.layer, names, metric] for names in NAMES]
        if row.model == "constant":  # The others' intervals are measured against it.
            return [number(each.value, 3) for each in own]
        return [each.text(3) for each in own]

    scores = [[_label(results, r), _published(results, r), *cells(r, "r2")] for r in results.rows]
    leads = [[_label(results, row), *cells(row, "lead")] for row in models]
    counts = {names: found["spelling", "", names, "r2"].n for names in NAMES}
    caption = (
        f"R² of latitude and longitude on {counts['all']:,} test places, with 95% intervals. "
        f"{counts['comma']:,} have a comma, after which a name often says where it is. "
        "The published figures are those of Godey et al. (2024)."
    )
    table = "Gurnee and Tegmark's (2023), "
    if not results.study.is_published_table:
        table = ""
        caption += " This is not the whole published table, so none is shown."
    paired = "R² minus that of spelling, on the same places. No interval allows for the others."
    return [
        Heading("The World benchmark", 1),
        *(_verdict(_label(results, r), found[r.model, r.layer, "all", "lead"]) for r in models),
        Table("world", caption, ["Predictor", "Published", *NAMES.values()], scores),
        *sections.unavailable(comparison.models),
        Heading("Against spelling"),
        Table("leads", paired, ["Predictor", *NAMES.values()], leads),
        *_layers(results, found["spelling", "", "all", "r2"].value, folder),
        *sections.coverage(comparison),
        *sections.unmeasured(comparison.labels, comparison.trials),
        *sections.as_read(comparison.datasets),
        Heading("What was run"),
        f"Ridge regression onto degrees, from the name's last token in “{PROMPT}”. It is tuned and "
        f"trained on the rows that is_test leaves. The table is {table}read "
        f"from {comparison.datasets[0].entry.source}.",
        sections.models_run(comparison.models),
    ]


def _label(results: WorldResults, row: Row) -> str:
    label = results.study.comparison.labels[row.model]
    if row.layer in ("", "last"):
        return f"{label}, last layer" if row.layer else label
    return f"{label}, layer {row.layer} (chosen on the training rows)"


def _published(results: WorldResults, row: Row) -> str:
    (model,) = (e.model for e in results.study.comparison.models if e.model.name == row.model)
    tag = model.origin.revision if model.origin else None
    is_finished = not model.is_baseline and not (tag or "").startswith("step")
    if results.study.is_published_table and row.layer == "last" and is_finished:
        return number(PUBLISHED.get(model.identifier))
    return NOTHING


def _verdict(label: str, lead: Estimate) -> str:
    verb = "beats" if lead.low > 0 else "trails" if lead.high < 0 else "cannot be told from"
    return f"{label}: it {verb} spelling alone. The difference in R² is {lead.text(3)}."


def _layers(results: WorldResults, spelling: float, folder: PathLike) -> list[Block]:
    if not results.study.sweeps:
        return []
    figure, (axes,) = figures.panels(1, size=(6.5, 3.6))
    for index, sweep in enumerate(results.study.sweeps):
        label, look = results.study.comparison.labels[sweep.model], figures.look(index)
        axes.plot(curve(sweep.test), label=f" {label}", **look)
        axes.plot(curve(sweep.validation), **figures.look(index, linestyle=":", marker=""))
    axes.axhline(spelling, color="#555555", linestyle="--", linewidth=1, label="spelling")
    axes.set(xlabel="layer", ylabel="R²")
    axes.locator_params(axis="x", integer=True)
    figures.shared_legend(figure)
    caption = (
        "Each layer alone. Solid lines are on the test rows. Dotted ones are on a fifth of the "
        "training rows, by a probe fitted to the rest, and they alone choose the layer."
    )
    return [Heading("Layers"), Image(figures.save(figure, folder, "layers"), caption)]

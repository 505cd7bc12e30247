"""results/bench.md"""

from pathlib import Path

from placeprobe.files import PathLike, write_text
from placeprobe.reporting import figures
from placeprobe.reporting.document import Block, Heading, Image, Table
from placeprobe.reporting.markup import latex
from placeprobe.scoring.formats import NOTHING
from placeprobe.studies.bench import suite
from placeprobe.studies.bench.figures import scaling, training
from placeprobe.studies.bench.grid import Bench
from placeprobe.studies.bench.ranking import Ranking, Standings, told_apart
from placeprobe.studies.bench.result import SUFFIX, Given, Result

MARK = "→ "


def ranking_of(study: Bench) -> tuple[Ranking, list[str]]:
    """With the names of the user's own rows."""
    own = [Given.read(Path(path)).result for path in study.files]
    # One result may have been named twice.
    for given, name in {given: name for name, given in study.named.items()}.items():
        is_renamed = not (name.endswith(SUFFIX) or given.result.is_baseline)
        own.append(given.result.model_copy(update={"name": name} if is_renamed else {}))
    results = told_apart([*(each.result for each in study.others), *own])
    datasets = {name: piece.dataset() for name, piece in study.places.items()}
    marked = [result.name for result in results[len(study.others) :]] if study.others else []
    return Ranking(results, datasets), marked


def bench_document(
    ranking: Ranking, marked: list[str], figure_folder: PathLike, latex_folder: PathLike
) -> list[Block]:
    tables = [leaderboard(ranking, marked), _all_tasks(ranking, marked)]
    for table in tables:
        write_text(Path(latex_folder, f"{table.name}.tex"), latex(table))
    main = scaling(ranking, [suite.HEADLINE.name, "countries_gps"])
    caption = "Score against size. Bars are 95% intervals, the band is that of spelling, and lines "
    caption += "join a family. Judge two models by their ranks: paired intervals are narrower. "
    caption += "A model with no count of parameters is left out, and one with several revisions "
    caption += "stands at its last."
    every = figures.save(scaling(ranking, list(ranking.events)), figure_folder, "scaling-all")
    curves: list[Block] = [
        Image(figures.save(figure, figure_folder, f"training-{i}"), f"{name} over training.")
        for i, (name, figure) in enumerate(training(ranking), 1)
    ]
    return [
        Heading(f"The placeprobe benchmark, version {suite.VERSION}", 1),
        *(_verdict(ranking, result) for result in ranking.results if result.name in marked),
        tables[0],
        Image(figures.save(main, figure_folder, "scaling"), caption),
        *([Heading("Over training")] if curves else []),
        *curves,
        Heading("Every task"),
        tables[1],
        Image(every, "Every task against size."),
        *(
            f"{result.label} is not asked: {result.why_not_asked}"
            for result in ranking.results
            if result.why_not_asked
        ),
        Heading("What was run"),
        f"A name's vector is the mean of its tokens over the last four layers, in "
        f"“{suite.CONTEXT}”. Strict probes test each place once, in {suite.FOLDS} folds. Asking "
        f"completes “{suite.TEMPLATE}” with the likeliest country. The places are from GeoNames "
        f"(CC BY 4.0), with the checksum {suite.PLACES[:12]}.",
        _provenance(ranking),
    ]


def leaderboard(ranking: Ranking, marked: list[str]) -> Table:
    headline, asked = ranking.headline, ranking.events[suite.ASKED.name]
    rows = [
        [
            str(headline.rank(result.name)),
            _label(result, marked),
            _size(result.parameters),
            _score(headline, result),
            _score(asked, result),
        ]
        for result in ranking.results
    ]
    caption = (
        f"How far from its true position a probe puts each of {suite.HEADLINE.scored:,} cities, "
        f"and how often the model names the country of {suite.ASKED.scored} large ones, with 95% "
        "intervals. The rank is by the first. Rows that paired differences cannot tell apart, once "
        "the number of pairs is allowed for, share a range of ranks."
    )
    header = ["Rank", "Model", "Parameters", "Mean error (km)", "Country named"]
    return Table("leaderboard", caption, header, rows, labels=2)


def _all_tasks(ranking: Ranking, marked: list[str]) -> Table:
    def cell(standings: Standings, result: Result) -> str:
        if result.name not in standings.scores:
            return NOTHING
        return f"{_score(standings, result)}; {standings.rank(result.name)}"

    events = ranking.events.values()
    rows = [[_label(r, marked), *(cell(each, r) for each in events)] for r in ranking.results]
    header = ["Model", *(f"{each.event.title} ({each.event.task.unit})" for each in events)]
    caption = "Each score with its 95% interval, and then its rank on that task."
    return Table("tasks", caption, header, rows)


def _verdict(ranking: Ranking, result: Result) -> str:
    standings, name = ranking.headline, result.name
    told = {other for pair in standings.wins if name in pair for other in pair}
    peers = [each.label for each in ranking.results if each.name not in (*told, name)]
    text = f"{result.label} ranks {standings.rank(name)} of {len(ranking.results)}."
    if (name, "spelling") in standings.wins:
        text += " It beats spelling alone."
    elif ("spelling", name) in standings.wins:
        text += " It trails spelling alone."
    return text + (f" It cannot be told from: {', '.join(peers)}." if peers else "")


def _provenance(ranking: Ranking) -> Table:
    rows = [
        [r.label, r.source, r.revision or NOTHING, ", ".join(r.notes) or NOTHING, r.software]
        for r in ranking.results
    ]
    return Table("models", "", ["Model", "Source", "Revision", "Options", "Software"], rows, 5)


def _label(result: Result, marked: list[str]) -> str:
    notes = f" ({', '.join(result.notes)})" if result.notes and not result.is_baseline else ""
    return (MARK if result.name in marked else "") + result.label + notes


def _score(standings: Standings, result: Result) -> str:
    score = standings.scores.get(result.name)
    digits = 2 if standings.event.task.has_classes else standings.setting.digits
    return score.text(digits) if score else NOTHING


def _size(parameters: int | None) -> str:
    if parameters is None:
        return NOTHING
    scale, unit = (1e9, "B") if parameters >= 999.5e6 else (1e6, "M")
    return f"{float(f'{parameters / scale:.3g}'):g}{unit}"

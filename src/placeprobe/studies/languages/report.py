"""results/languages.md"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress, permutations, product

from placeprobe.reporting import sections
from placeprobe.reporting.document import Block, Heading, Table
from placeprobe.scoring.bootstrap import Estimate, significant
from placeprobe.scoring.formats import NOTHING, number
from placeprobe.studies.languages.grid import Languages
from placeprobe.studies.languages.results import Contest

RIVALS = {"gain_differing": "its control", "lead_over_spelling_differing": "spelling"}
HOME = {
    "lead_at_home": "Lead at home",
    "lead_elsewhere": "Lead elsewhere, as remote",
    "home_advantage": "Advantage at home",
}


def languages_document(study: Languages, contests: list[Contest]) -> list[Block]:
    labels = {each.model.name: each.model.label for each in study.models}
    parts = [_Part(contest, labels) for contest in contests]
    measured = [part for part in parts if not part.contest.why_unmeasured]
    caption = (
        "The mean error in km of a probe that is trained and tested in one language, with 95% "
    )
    caption += "intervals. Every language meets the same places and folds."
    errors = [row for part in measured for row in part.errors()]
    contexts = [[code, "; ".join(own)] for code, own in study.contexts.items()]
    return [
        Heading("One map across languages?", 1),
        *(finding for part in parts for finding in part.findings()),
        Table("errors", caption, ["Places", "Predictor", *study.codes], errors, labels=2),
        *(block for part in measured for block in part.in_full()),
        *_names(study, contests, labels),
        *sections.unavailable(study.models),
        *sections.left_out(study.left_out),
        *sections.as_read(study.datasets),
        Heading("What was run"),
        "The strict GPS probe. Each language's vectors are centred on its own training mean, and a "
        "control learns shuffled positions. The built-in countries are named by Unicode's CLDR, "
        "and the provinces are from Natural Earth.",
        sections.models_run(study.models),
        Table("contexts", "", ["Language", "Contexts"], contexts, labels=2),
    ]


@dataclass(frozen=True)
class _Part:
    """Of the report, on one dataset and split."""

    contest: Contest
    labels: Mapping[str, str]

    def findings(self) -> list[str]:
        contest, codes, found = self.contest, self.contest.codes, []
        if why := contest.why_unmeasured:
            cure = "Remove the model or language that lacks most: see Names and tokens."
            return [f"{contest.title}: not measured. {why} {cure}"]
        pairs = list(permutations(codes, 2))
        for model in contest.models:
            leads = {code: contest.score(model, "lead_over_spelling", code) for code in codes}
            homes = {code: contest.score(model, "home_advantage", code) for code in codes}
            text = f"{contest.title}: {self.labels[model]} {_shown('to beat spelling', leads)}"
            for metric, rival in RIVALS.items():
                scores = {f"{a} {b}": contest.score(model, metric, a, b) for a, b in pairs}
                if ahead := _measured(scores):
                    text += f" On names that differ, it is shown to transfer better than {rival} "
                    text += f"in {len(_above_zero(ahead))} of {len(ahead)} directions."
            if _measured(homes):
                text += f" It {_shown('to have an advantage at home', homes)}"
            found.append(text)
        return found

    def errors(self) -> list[list[str]]:
        contest = self.contest
        return [
            [
                contest.title,
                self.labels[model],
                *(self._cell(model, "km", c) for c in contest.codes),
            ]
            for model in contest.matrices
        ]

    def in_full(self) -> list[Block]:
        contest = self.contest
        blocks: list[Block] = [Heading(contest.title), *self._leads()]
        if len(contest.codes) > 1:
            for model in [*contest.models, "spelling"]:
                blocks += [Heading(f"Transfer: {self.labels[model]}", 3), self._matrix(model, "")]
                blocks.append(self._matrix(model, "_differing"))
        return [*blocks, *self._homes()]

    def _cell(self, model: str, metric: str, trained: str, tested: str = "") -> str:
        return self.contest.score(model, metric, trained, tested).text(self.contest.setting.digits)

    def _leads(self) -> list[Block]:
        codes = self.contest.codes
        rivals = {"lead_over_spelling": "spelling"}
        if len(codes) > 1:
            rivals["lead_over_first"] = f"itself in {codes[0]}"
        rows = [
            [self.labels[model], rival, *(self._cell(model, metric, code) for code in codes)]
            for model, (metric, rival) in product(self.contest.models, rivals.items())
        ]
        caption = "By how many km each language is ahead, on the same places."
        return [Table("leads", caption, ["Model", "Ahead of", *codes], rows, 2)] if rows else []

    def _matrix(self, model: str, subset: str) -> Table:
        contest = self.contest

        def cell(trained: str, tested: str) -> str:
            text = self._cell(model, f"km{subset}", trained, tested)
            control = contest.score(model, f"control{subset}", trained, tested)
            if not math.isnan(control.value):
                text += f"; {number(control.value, contest.setting.digits)}"
            if subset and trained != tested:
                text += f"; n = {contest.score(model, 'km_differing', trained, tested).n:,}"
            return text

        rows = [[trained, *(cell(trained, c) for c in contest.codes)] for trained in contest.codes]
        caption = "The mean error in km on held-out places, and then that of any control."
        if subset:
            caption = "The same on the places whose two names differ, and then their number."
        header = ["Trained on", *(f"Tested on {code}" for code in contest.codes)]
        return Table(f"transfer{subset}", caption, header, rows)

    def _homes(self) -> list[Block]:
        contest = self.contest
        rows = [
            [self.labels[model], code, f"{contest.score(model, 'lead_at_home', code).n:,}"]
            + [self._cell(model, metric, code) for metric in HOME]
            for model, code in product([*contest.models, "spelling"], contest.codes)
            if (model, code, code, "home_advantage") in contest.scores
        ]
        caption = (
            "A language is at home where it is official. Its lead is the other languages' mean "
            "error less its own, in km on the same places. Its advantage is its lead at home less "
            "that at other places as far from the middle of the data. Spelling shows how much of "
            "that is in the names themselves."
        )
        header = ["Predictor", "Language", "Places at home", *HOME.values()]
        heading = Heading("Does a language know its own region best?", 3)
        return [heading, Table("home", caption, header, rows, labels=2)] if rows else []


def _names(study: Languages, contests: list[Contest], labels: Mapping[str, str]) -> list[Block]:
    counts, tokens = [], []
    for dataset, contest in {each.setting.name: each for each in contests}.items():
        matrix = contest.matrices["constant"]
        counted = matrix.crossing.pieces[0].counted()
        lacking = (f"{(matrix.names[code] == '').sum():,}" for code in study.codes)
        counts.append([dataset, f"{counted.sum():,}", f"{(~counted).sum():,}", *lacking])
        for model in contest.models:
            pieces = contest.matrices[model].crossing.pieces[0].spoken
            for code in study.codes:
                facts = pieces[sorted(study.codes).index(code)].facts()
                cells = [NOTHING, NOTHING]
                if "tokens" in facts:
                    own = facts[counted]
                    cells = [number(own["tokens"].mean(), 1), f"{own['unknown'].sum():,.0f}"]
                missing = f"{(facts['covered'] == 0).sum():,}"
                tokens.append([dataset, labels[model], code, *cells, missing])
    caption = "A place that lacks a name or a vector in one language is left out of all."
    header = ["Dataset", "Places", "Left out", *(f"No name in {code}" for code in study.codes)]
    columns = ["Dataset", "Model", "Language", "Tokens per name", "Names with an unknown token"]
    return [
        Heading("Names and tokens"),
        Table("names", caption, header, counts),
        Table("tokens", "", [*columns, "Names with no vector"], tokens, labels=3),
    ]


def _measured(scores: Mapping[str, Estimate]) -> dict[str, Estimate]:
    return {key: score for key, score in scores.items() if not math.isnan(score.value)}


def _above_zero(scores: Mapping[str, Estimate]) -> list[str]:
    """With their number allowed for."""
    measured = _measured(scores)
    holding = compress(measured, significant(list(measured.values())))
    return [key for key in holding if measured[key].value > 0]


def _shown(claim: str, scores: Mapping[str, Estimate]) -> str:
    if codes := _above_zero(scores):
        return f"is shown {claim} in {', '.join(codes)}."
    return f"is not shown {claim} in any language."

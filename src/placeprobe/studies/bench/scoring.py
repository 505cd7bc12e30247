"""From a model's pieces to its result."""

import numpy as np
import pandas as pd

from placeprobe import __version__
from placeprobe.asking.questions import Question
from placeprobe.asking.quiz import quiz
from placeprobe.errors import ModelError
from placeprobe.pieces.code import LOCKED, edits
from placeprobe.pieces.fits import Fit
from placeprobe.places.dataset import Dataset
from placeprobe.scoring.fits import as_examples
from placeprobe.studies.ask.results import read_answers
from placeprobe.studies.bench import suite
from placeprobe.studies.bench.grid import Bench, ModelPieces, notes_on
from placeprobe.studies.bench.result import Result


def result_of(study: Bench, run: ModelPieces) -> Result:
    model, files, scores = run.model, run.files, {}
    for event, fit in zip(suite.PROBED, run.fits, strict=True):
        scores[event.name] = probed(event, fit, study.places[event.dataset].dataset())
        if lacking := scores[event.name].count(None) - (event.examples - event.scored):
            raise ModelError(
                f"bench.models: {model.name} has no vectors for {lacking:,} of the "
                f"{event.examples:,} {event.dataset}, and the benchmark needs them all. Remove it. "
                "results/report.html compares models on the places that they share."
            )
    said = _said(study, run)
    if not isinstance(said, str):
        scores[suite.ASKED.name] = said
    made = run.fits[0].vectors.record()["notes"]  # type: ignore[union-attr]
    versions = {"placeprobe": __version__} | made["versions"]
    return Result(
        suite=suite.VERSION,
        places=suite.PLACES,
        name=model.name,
        label=suite.BASELINES.get(model.name, model.label),
        source=model.identifier,
        revision=files.content or files.record()["revision"] if files else None,
        tag=files.origin.revision if files else None,
        parameters=run.parameters.record()["parameters"] if run.parameters else None,
        is_baseline=model.is_baseline,
        notes=[*notes_on(model), *(f"edited code in {package}" for package in edits(LOCKED))],
        why_not_asked=said if isinstance(said, str) else None,
        software=", ".join(f"{name} {version}" for name, version in versions.items()),
        scores=scores,
    )


def probed(event: suite.Event, fit: Fit, dataset: Dataset) -> list[float | None]:
    """To five figures, which is more than two processors agree on."""
    if why := fit.record().get("why"):
        raise ModelError(f"bench.models: {fit.name} is not measured. {why}")
    examples = as_examples([pd.read_parquet(fit.path(".parquet")).assign(seed=suite.SEED)])
    values = examples["real"].reindex(event.index(dataset))
    return [None if np.isnan(value) else float(f"{value:.5g}") for value in values]


def _said(study: Bench, run: ModelPieces) -> list[float | None] | str:
    """Whether it names each large city's country, or why it cannot be asked."""
    asked = quiz(suite.QUESTION, Question(), study.places[suite.ASKED.dataset].table())
    if run.model.name == "constant":
        answers = asked.truth.mode()[0]
    elif run.model.name == "spelling" and study.topic:
        answers = study.topic.spelt.record()["answer"]
    elif not run.asking:
        return str(run.model.why_predicts_no_words)
    elif why := run.asking.shards[0].record().get("why"):
        return str(why)
    else:
        answers = read_answers(run.asking)["answer"][asked.names(suite.TEMPLATE)].to_numpy()
    return list(asked.marked(pd.Series(answers, asked.truths.index))["right"])

"""From the steered answers to scores with intervals."""

import numpy as np
import pandas as pd

from placeprobe.asking.quiz import quiz
from placeprobe.places.sphere import distance_km, points_of, to_degrees
from placeprobe.scoring.bootstrap import Bootstrap
from placeprobe.studies.steer.grid import Steer
from placeprobe.studies.steer.steps.recipes import Steering

KEYS = ["model", "layer", "edit", "strength"]
METRICS = ["moved", "arrived", "accuracy", "unrelated_kept"]
COLUMNS = [
    *KEYS,
    "place",
    "name",
    "goal_place",
    "goal",
    "answer",
    "latitude",
    "longitude",
    *METRICS,
]
#: The control of `map` has no `edit` of its own in scores.csv, but this metric.
PERMUTED = "moved_by_permuted_map"


def answers_table(study: Steer) -> pd.DataFrame:
    """A row for each edit and tested place. The position is that of the answer."""
    places, places_and_goals = study.dataset.piece.table(), study.places_and_goals
    asked = quiz(study.settings.question, study.question, places)
    rows = np.array(places_and_goals.places)
    tested, goals = rows[: len(places_and_goals.goals)], rows[places_and_goals.goals]

    def marked(piece: Steering, plain: Steering) -> pd.DataFrame:
        record = piece.record()
        said = asked.points(record["answer"])
        home, away = (distance_km(said, points_of(places.loc[ends])) for ends in (tested, goals))
        columns = {
            "place": tested,
            "name": places["name"].to_numpy()[tested],
            "goal_place": goals,
            "goal": places["name"].to_numpy()[goals],
            "answer": record["answer"],
            "moved": away < home,
            "arrived": [a in asked.truths[p] for a, p in zip(record["answer"], goals, strict=True)],
            "accuracy": [
                a in asked.truths[p] for a, p in zip(record["answer"], tested, strict=True)
            ],
            "unrelated_kept": np.array(record["unrelated"]) == plain.record()["unrelated"],
        }
        return pd.DataFrame(columns | to_degrees(said))

    tables, plains = {}, {each.model: each.piece for each in study.plain}
    for each in study.edited:  # In a shallow model, two depths may be one layer.
        piece, plain = each.piece, plains[each.model]
        if (layer := piece.record().get("layer")) is not None:
            if (unedited := (each.model, layer, "none", 0.0)) not in tables:
                tables[unedited] = marked(plain, plain)
            tables[each.model, layer, piece.edit, piece.strength] = marked(piece, plain)
    if not tables:
        return pd.DataFrame(columns=COLUMNS)
    return pd.concat(tables, names=[*KEYS, "row"]).reset_index()[COLUMNS]


def scores_table(study: Steer, answers: pd.DataFrame) -> pd.DataFrame:
    bootstrap, rows = Bootstrap(study.dataset.piece.table(), study.bootstrap), []
    for (model, layer, edit, strength), own in answers.groupby(KEYS, sort=False):
        examples = own.assign(seed=0).set_index(["seed", "place"])
        metrics = (
            {PERMUTED: "moved"} if edit == "permuted" else dict(zip(METRICS, METRICS, strict=True))
        )
        for metric, column in metrics.items():
            found = bootstrap.mean(examples[column].astype(float))
            labels = (model, layer, "map" if edit == "permuted" else edit, strength, metric)
            rows.append((*labels, found.value, found.low, found.high, found.n))
    return pd.DataFrame(rows, columns=[*KEYS, "metric", "value", "low", "high", "n"])

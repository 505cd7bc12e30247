"""Marking the steered answers, and scoring each edit."""

import numpy as np
import pandas as pd

from placeprobe.asking.quiz import quiz
from placeprobe.places.sphere import to_degrees
from placeprobe.scoring.bootstrap import Bootstrap
from placeprobe.scoring.metrics import Metric
from placeprobe.scoring.table import ScoreTable, stacked
from placeprobe.studies.steer.grid import Steer
from placeprobe.studies.steer.steps.recipes import Steering

KEYS = ["model", "layer", "edit", "strength"]
METRICS = ["moved", "arrived", "accuracy", "unrelated_kept"]
#: scores.csv lists the control of `map` as this metric of `map`, and not as an edit of its own.
PERMUTED = "moved_by_permuted_map"


def answers_table(study: Steer) -> pd.DataFrame:
    """Return a row for each edit and tested place. The position in it is that of the answer."""
    places, chosen = study.stored[study.settings.dataset].places, study.places_and_goals
    asked, names = quiz(study.settings.question, study.question, places), places["name"].to_numpy()
    rows = np.array(chosen.places)
    tested, goals = rows[: len(chosen.goals)], rows[chosen.goals]

    def marked(piece: Steering, plain: Steering) -> pd.DataFrame:
        record = piece.record()
        answers, points = record["answer"], asked.points(record["answer"])
        home = asked.marked(pd.Series(answers, tested)).reset_index()
        goal = asked.marked(pd.Series(answers, goals)).reset_index()
        return home.assign(
            name=names[tested],
            goal_place=goals,
            goal=names[goals],
            moved=goal["km"] < home["km"],
            arrived=goal["right"] > 0,
            accuracy=home["right"] > 0,
            unrelated_kept=np.array(record["unrelated"]) == plain.record()["unrelated"],
            **to_degrees(points),
        )

    tables, plains = {}, {each.model: each.piece for each in study.plain}
    for each in study.edited:  # In a shallow model, two depths may be the same layer.
        piece, plain = each.piece, plains[each.model]
        if (layer := piece.record().get("layer")) is not None:
            if (unedited := (each.model, layer, "none", 0.0)) not in tables:
                tables[unedited] = marked(plain, plain)
            tables[each.model, layer, piece.edit, piece.strength] = marked(piece, plain)
    labelled = (table.assign(**dict(zip(KEYS, key, strict=True))) for key, table in tables.items())
    about = ["place", "name", "goal_place", "goal", "answer", "latitude", "longitude"]
    return stacked(labelled, [*KEYS, *about, *METRICS])


def edit_scores(study: Steer, answers: pd.DataFrame) -> pd.DataFrame:
    """Score each edit on each metric. The control `permuted` is scored only on `moved`."""
    values = answers.set_index(["place", *KEYS])[METRICS].rename_axis(columns="metric").stack()
    rows = values.astype(float).reset_index([*KEYS, "metric"], name="value")
    rows = rows.query("edit != 'permuted' or metric == 'moved'")
    share = Metric(Bootstrap(study.stored[study.settings.dataset].places, study.bootstrap))
    return ScoreTable(rows, share).summary("layer", "edit", "strength", "metric")


def as_stored(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the scores as scores.csv has them."""
    scores = scores.copy()
    scores.loc[scores["edit"] == "permuted", ["edit", "metric"]] = ["map", PERMUTED]
    return scores

"""Stored vectors as the probing jobs read them, and stored fits as they write them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats, Mask
from placeprobe.files import PathLike, read_json, write_json, write_parquet
from placeprobe.probing.fit import Outcome
from placeprobe.software import versions
from placeprobe.vectors.average import for_places


def covered_by(facts: PathLike, places: pd.DataFrame) -> Mask:
    """The places for which the model with these facts has a vector."""
    return for_places(np.array(read_json(facts)["per_name"]["covered"], bool), places["name"])


def place_vectors(stored: Floats, places: pd.DataFrame, common: Sequence[PathLike]) -> Floats:
    """A row for each place. It is NaN if any model whose facts are in `common` lacks the name."""
    vectors = for_places(stored, places["name"])
    for facts in common:
        vectors[~covered_by(facts, places)] = np.nan
    return vectors


def save_fits(
    outcomes: Mapping[str, Outcome],
    device: str,
    why: str | None,
    scores: PathLike,
    predictions: PathLike,
) -> None:
    """Write the outcome of each layer, or of "mean". Only that keeps its controls' predictions.

    `why` says what kept the fit from being made.
    """

    def gathered(part: str) -> pd.DataFrame:
        parts = (getattr(outcome, part).assign(layer=layer) for layer, outcome in outcomes.items())
        return pd.concat(parts, ignore_index=True)

    write_parquet(predictions, gathered("predictions").query("layer == 'mean' or permutation == 0"))
    notes = {"device": device, "versions": versions("numpy", "scikit-learn", "torch")}
    notes |= {"why": why} if why else {}
    write_json(
        scores, {part: gathered(part).to_dict("list") for part in ("scores", "fits")} | notes
    )


def save_refits(
    outcomes: Mapping[str, Outcome], subsets: list[str], record: PathLike, predictions: PathLike
) -> None:
    """A subset with no outcome had too few places."""
    tables = [outcome.predictions.assign(subset=label) for label, outcome in outcomes.items()]
    nothing = pd.DataFrame(columns=["permutation", "place", "value", "subset"])
    write_parquet(predictions, pd.concat(tables, ignore_index=True) if tables else nothing)
    write_json(record, {"subsets": subsets})

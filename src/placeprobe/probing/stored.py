"""Reading stored vectors for the probing jobs, and writing the results of their fits."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats, Mask
from placeprobe.files import PathLike, read_json, write_json, write_parquet
from placeprobe.probing.fit import Outcome
from placeprobe.software import versions
from placeprobe.vectors.average import for_places


def covered_by(facts: PathLike, places: pd.DataFrame) -> Mask:
    """Return a mask of the places that a model has a vector for.

    `facts` is the path of the JSON record that is stored with the model's vectors.
    """
    return for_places(np.array(read_json(facts)["per_name"]["covered"], bool), places["name"])


def place_vectors(stored: Floats, places: pd.DataFrame, common: Sequence[PathLike]) -> Floats:
    """Expand the vectors stored for each distinct name to one row for each place.

    `common` lists the JSON records of other models' vectors. A place's row is NaN if any of those
    models lacks its name.
    """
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
    """Write the scores and predictions of a fit. `outcomes` is keyed by layer, or by "mean".

    The control tasks' predictions are kept only for "mean". If the fit could not be made, `why`
    gives the reason.
    """

    def all_layers(part: str) -> pd.DataFrame:
        parts = (getattr(outcome, part).assign(layer=layer) for layer, outcome in outcomes.items())
        return pd.concat(parts, ignore_index=True)

    kept = all_layers("predictions").query("layer == 'mean' or permutation == 0")
    write_parquet(predictions, kept)
    notes = {"device": device, "versions": versions("numpy", "scikit-learn", "torch")}
    notes |= {"why": why} if why else {}
    tables = {part: all_layers(part).to_dict("list") for part in ("scores", "fits")}
    write_json(scores, tables | notes)


def save_refits(
    outcomes: Mapping[str, Outcome], subsets: list[str], record: PathLike, predictions: PathLike
) -> None:
    """Write the predictions of fits on subsets of the places, and the labels of all `subsets`.

    A subset that is missing from `outcomes` had too few places to fit.
    """
    tables = [outcome.predictions.assign(subset=label) for label, outcome in outcomes.items()]
    nothing = pd.DataFrame(columns=["permutation", "place", "value", "subset"])
    write_parquet(predictions, pd.concat(tables, ignore_index=True) if tables else nothing)
    write_json(record, {"subsets": subsets})

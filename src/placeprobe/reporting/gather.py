"""From a study's pieces to tables. `index` is the plan's list of which piece holds what."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from placeprobe.files import PathLike, atomic, read_json
from placeprobe.vectors.average import distinct

Index = dict[str, Any]

SCORE_COLUMNS = [
    "model",
    "dataset",
    "task",
    "probe",
    "context",
    "seed",
    "permutation",
    "metric",
    "value",
    "n",
]
PREDICTION_TYPES = {
    **dict.fromkeys(["model", "dataset", "task", "probe", "context", "split"], pa.string()),
    **dict.fromkeys(["seed", "fold", "place", "other"], pa.int64()),
    **dict.fromkeys(["name", "other_name"], pa.string()),
    **{
        prefix + column: pa.float64()
        for prefix in ("", "predicted_")
        for column in ("latitude", "longitude", "population", "border")
    },
    "value": pa.float64(),
}


def labels_of(entry: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in entry.items() if k not in ("file", "predictions", "each_layer")}


def gather(index: Index, part: str) -> pd.DataFrame:
    """The "scores" or the "fits" of every probing piece, with the labels of each."""
    tables = [
        pd.DataFrame(read_json(e["file"])[part]).assign(**labels_of(e)) for e in index["fits"]
    ]
    if not tables:
        return pd.DataFrame(columns=[*SCORE_COLUMNS, "split", "layer", "at_limit"])
    return pd.concat(tables, ignore_index=True)


def gather_scores(index: Index) -> pd.DataFrame:
    strict = ["split", "layer"] if index["protocol"] == "strict" else []
    return gather(index, "scores")[SCORE_COLUMNS + strict]


def gather_similarity(index: Index) -> pd.DataFrame:
    rows = [labels_of(entry) | read_json(entry["file"]) for entry in index["similarity"]]
    return pd.DataFrame(rows, columns=["model", "dataset", "intra", "inter", "gap", "histograms"])


def read_datasets(index: Index) -> dict[str, pd.DataFrame]:
    return {entry["name"]: pd.read_parquet(entry["file"]) for entry in index["datasets"]}


def write_predictions(path: PathLike, index: Index) -> None:
    """One Parquet file of the real tasks' predictions, written a piece at a time."""
    schema, datasets = pa.schema(PREDICTION_TYPES), read_datasets(index)
    with atomic(path) as file, pq.ParquetWriter(file, schema) as writer:
        for entry in (entry for entry in index["fits"] if not entry.get("each_layer")):
            table = pd.read_parquet(entry["predictions"], filters=[("permutation", "==", 0)])
            names = datasets[entry["dataset"]]["name"].to_numpy()
            table = table.assign(
                **{"split": "random"} | labels_of(entry), name=names[table["place"]]
            )
            if "other" in table:
                table["other_name"] = names[table["other"]]
            table = table.assign(**{column: None for column in schema.names if column not in table})
            writer.write_table(pa.Table.from_pandas(table, schema, preserve_index=False))


def labels(index: Index) -> dict[str, str]:
    """Each model's title, by its name in the config."""
    return {model["name"]: model["label"] for model in index["models"]}


def name_facts(entry: dict[str, Any], places: pd.DataFrame) -> pd.DataFrame:
    """For each place, what an entry of `index["vectors"]` knows of its name."""
    per_name = pd.DataFrame(read_json(entry["file"])["per_name"], index=distinct(places["name"]))
    return per_name.loc[places["name"]].reset_index(drop=True)


def against_controls(scores: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """For each group and seed, the main metric: `real`, the mean `control`, and the `gain`."""
    main = scores[scores["metric"].isin(["km", "mse", "accuracy"])]
    keys = [*by, "metric", "seed"]
    real, control = (
        main[(main["permutation"] == 0) == is_real].groupby(keys, sort=False)["value"].mean()
        for is_real in (True, False)
    )
    table = real.to_frame("real").assign(control=control).reset_index()
    return table.assign(gain=gain(table["real"], table["control"], table["metric"] == "accuracy"))


def gain(real: Any, control: Any, classifies: Any) -> Any:
    """Selectivity for a classifier, and otherwise the probe error reduction (PER)."""
    real, control = np.asarray(real, float), np.asarray(control, float)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(classifies, real - control, 1 - real / control)

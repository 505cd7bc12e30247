"""From a study's pieces to tables. `index` is the plan's list of which piece holds what."""

from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from placeprobe.files import PathLike, atomic, read_json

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

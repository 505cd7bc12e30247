"""The strict protocol's tables, from `evaluate` or from a finished run."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from placeprobe.errors import ConfigError, PlaceprobeError, reason, suggest
from placeprobe.files import PathLike, read_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """The tables of results/strict/, which docs/outputs.md describes."""

    summary: pd.DataFrame
    differences: pd.DataFrame
    predictions: pd.DataFrame

    def map(
        self, model: str | None = None, dataset: str | None = None, split: str | None = None
    ) -> "Figure":
        """Draw where a model puts each place, for the lowest seed.

        Each argument defaults to the first model, dataset or split in the result.
        """
        import matplotlib as mpl

        from placeprobe.reporting import maps

        rows = self.predictions.query("task == 'gps' and context == 'mean'")
        if rows.empty:
            raise ConfigError("A map needs the task gps. Add it to `tasks`.")
        rows = _chosen(_chosen(rows, "dataset", dataset), "split", split)
        rows = rows[rows["seed"] == rows["seed"].min()].set_index("place")
        own, places = _chosen(rows, "model", model), rows[~rows.index.duplicated()]
        models = rows[rows["model"].isin(self.summary.query("role == 'model'")["model"])]
        large = maps.large_error((models if len(models) else rows)["value"])
        title = "{model}, {dataset}, split: {split}".format_map(own.iloc[0])
        with mpl.rc_context():  # The notebook's own figures keep their style.
            return maps.map_figure(own, places["region"], maps.Frame.around(places), large, title)

    def __repr__(self) -> str:
        return self.summary.to_string(index=False, float_format=_figure)

    def _repr_html_(self) -> str:
        return self.summary.to_html(index=False, float_format=_figure)


def load_results(folder: PathLike = "results") -> Result:
    """Read the strict protocol's tables from a finished run."""
    strict = Path(folder).expanduser() / "strict"
    try:
        tables = [read_csv(strict / f"{name}.csv") for name in ("summary", "differences")]
        return Result(tables[0], tables[1], pd.read_parquet(strict / "predictions.parquet"))
    except (OSError, ValueError) as error:
        raise PlaceprobeError(
            f"{strict} holds no finished run of the strict protocol ({reason(error)}). Give the "
            "folder results/, after `placeprobe run results/strict/summary.csv`."
        ) from None


def _chosen(rows: pd.DataFrame, column: str, value: str | None) -> pd.DataFrame:
    choices = list(rows[column].unique())
    if value is not None and value not in choices:
        raise ConfigError(f"{column}: {value!r} is not in the result. {suggest(value, choices)}")
    return rows[rows[column] == (value or choices[0])]


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"

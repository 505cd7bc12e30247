"""The workflow on 60,000 GeoNames places, against a random tenth of them."""

import argparse
import resource
import subprocess
import sys
from pathlib import Path

import pandas as pd
import yaml
from costs import job_costs

from placeprobe import read_places


def run(places: pd.DataFrame, model: str, folder: Path) -> pd.Series:
    folder.mkdir(parents=True)
    places.to_parquet(folder / "places.parquet")
    config = {
        "models": [model],
        "datasets": ["places.parquet"],
        "contexts": ["He lives in {name}"],
        "tasks": ["gps", "population", "similarity"],
        "probes": ["lasso"],
        "seeds": [0],
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "placeprobe", "run", "-j1"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    seconds = job_costs(folder).groupby("kind")["work"].sum()
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
    timed = seconds[["vectors", "probes (lasso)", "similarity"]].add_suffix(", CPU s")
    return pd.concat([timed, pd.Series({"largest job, MB": peak})])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder for the two runs")
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    options = parser.parse_args()
    places = read_places("geonames-cities", min_population=5000).sample(60_000, random_state=0)
    table = pd.DataFrame(
        {n: run(places[:n], options.model, options.folder / str(n)) for n in (6000, 60_000)}
    )
    print(table.assign(ratio=table[60_000] / table[6000]).round(1).to_string())

"""Where a finished run's CPU time and disk went, from its logs."""

import argparse
import re
from pathlib import Path

import pandas as pd

DONE = re.compile(r"CPU: ([\d.]+) s to start, ([\d.]+) s to work")


def job_costs(folder: Path) -> pd.DataFrame:
    """For each job: its `log`, `kind`, and CPU seconds to `start` and to `work`."""
    rows, logs = [], folder / "results" / "logs"
    for path in logs.rglob("*.log"):
        if done := DONE.search(path.read_text(encoding="utf-8")):
            log = path.relative_to(logs)
            probe = f" ({path.name.partition('-')[0]})" * (log.parts[0] == "probes")
            rows.append((log.as_posix(), log.parts[0] + probe, *map(float, done.groups())))
    return pd.DataFrame(rows, columns=["log", "kind", "start", "work"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(), help="holds results/")
    folder = parser.parse_args().folder
    jobs = job_costs(folder)
    totals = {"jobs": ("log", "count"), "start": ("start", "sum"), "work": ("work", "sum")}
    print(jobs.groupby("kind").agg(**totals).round().to_string())
    start, work = jobs["start"].sum(), jobs["work"].sum()
    size = sum(path.stat().st_size for path in (folder / "results").rglob("*"))
    print(f"{(start + work) / 60:.1f} CPU-minutes, {start / (start + work):.1%} to start jobs")
    print(f"{size / 1e9:.1f} GB under results/")

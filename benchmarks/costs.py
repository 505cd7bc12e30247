"""Where a finished run's CPU time and disk went, from its logs."""

import argparse
import re
from pathlib import Path

import pandas as pd

DONE = re.compile(r"CPU: ([\d.]+) s to start, ([\d.]+) s to work")
MEMORY = re.compile(r"memory: (\d+) MB at most, of (\d+)")


def job_costs(folder: Path) -> pd.DataFrame:
    """For each job: its `log`, `kind`, CPU seconds to `start` and to `work`, and MB at its `peak`
    and as `asked`."""
    rows, logs = [], folder / "results" / "logs"
    for path in logs.rglob("*.log"):
        text, log = path.read_text(encoding="utf-8"), path.relative_to(logs)
        if done := DONE.search(text):
            kind = log.parts[0]
            if kind == "probes":
                swept = ", layers" if "-layers" in path.name else ""
                kind += f" ({path.name.partition('-')[0]}{swept})"
            memory = found.groups() if (found := MEMORY.search(text)) else ("nan", "nan")
            rows.append((log.as_posix(), kind, *map(float, (*done.groups(), *memory))))
    return pd.DataFrame(rows, columns=["log", "kind", "start", "work", "peak", "asked"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(), help="holds results/")
    folder = parser.parse_args().folder
    jobs = job_costs(folder)
    totals = {"jobs": ("log", "count"), "start": ("start", "sum"), "work": ("work", "sum")}
    totals["MB"] = ("peak", "max")
    print(jobs.groupby("kind").agg(**totals).round().to_string())
    start, work = jobs["start"].sum(), jobs["work"].sum()
    size = sum(path.stat().st_size for path in (folder / "results").rglob("*"))
    print(f"{(start + work) / 60:.1f} CPU-minutes, {start / (start + work):.1%} to start jobs")
    print(f"{size / 1e9:.1f} GB under results/")

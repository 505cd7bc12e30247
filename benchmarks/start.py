"""How long a cluster job takes to start, for a run on a table of 200,000 places.

It runs one job in Snakemake's remote mode, as a compute node does. Today's is given no table.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path

import psutil
import release
from runs import prepare, run, some_places

from placeprobe.workflow.launch import dry_run
from placeprobe.workflow.runs import LiveRun

MODELS = ["constant", "bert", "bert-large", "gpt2", "roberta", "roberta-large"]


def remote_job(folder: Path, snakefile: Path, env: dict[str, str], table_moves: bool) -> str:
    """The constant's average, which is next to no work."""
    run(folder, "--until", "average", "--config", "models=[constant]", env=env)
    (piece,) = (folder / "results/pieces/averages").rglob("*.npy")
    target = str(piece.relative_to(folder))
    piece.unlink()
    if table_moves:
        (folder / "places.csv").rename(folder / "moved.csv")
    command = [sys.executable, "-m", "snakemake", target, "-s", str(snakefile), "-c1", "--force"]
    command += ["--mode", "remote", "--allowed-rules", "average", "--nolock"]
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, env=env, stderr=subprocess.PIPE, text=True) as job:
        assert job.stderr
        before = next(time.perf_counter() for line in job.stderr if re.match(r"\w*rule ", line))
        memory = psutil.Process(job.pid).memory_info().rss / 1e6
        job.stderr.read()
    assert piece.exists()
    return f"{before - start:.1f} s and {memory:.0f} MB, until its script starts"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder for the runs")
    now, then = (parser.parse_args().folder.absolute() / name for name in ("now", release.COMMIT))
    for each in (now, then):
        prepare(each, some_places(200_000), models=MODELS, tasks=["gps"])
    print(
        release.COMMIT,
        remote_job(then, release.folder() / "Snakefile", release.environment(), False),
    )
    with chdir(now):
        submitter = LiveRun()
        submitter.announce(dry_run(["results/report.html"], [], {}).plan.recipes)
    print("Today", remote_job(now, release.REPOSITORY / "Snakefile", dict(os.environ), True))

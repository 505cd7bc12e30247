"""The strict study and its report on 60,000 places, against a tenth of them.

Nine models take part: the four baselines, and five files of vectors. Commit 8591569 fits one.
"""

import argparse
from pathlib import Path

import pandas as pd
import release
from costs import job_costs
from runs import prepare, run, save_vectors, some_places

MODELS = [f"model-{number}.npz" for number in range(5)]
SCORES = "results/strict/scores.csv"


def measure(folder: Path, count: int, width: int) -> pd.Series:
    now, then, places = (
        folder / str(count),
        folder / f"{count}-{release.COMMIT}",
        some_places(count),
    )
    prepare(now, places, models=MODELS, tasks=["gps"], probes=["lasso"])
    prepare(then, places, models=MODELS[:1], tasks=["gps"], strict={"baselines": []})
    for seed, name in enumerate(MODELS):
        save_vectors(now / name, places, width, seed)
    save_vectors(then / MODELS[0], places, width)
    run(now, "results/report.html")
    run(then, SCORES, env=release.environment())

    keys = ["model", "split", "permutation", "metric"]
    both = (
        pd.read_csv(then / SCORES).merge(pd.read_csv(now / SCORES), on=keys).query("metric == 'km'")
    )
    assert len(both) == 22 and (both["value_x"] / both["value_y"] - 1).abs().max() < 1e-3

    jobs, old = job_costs(now), job_costs(then)
    ridge = r"probes/model-0.*/sphere/ridge-"
    totals = {
        "a ridge job, CPU s": jobs[jobs["log"].str.match(ridge)]["work"].mean(),
        f"the same at {release.COMMIT}": old[old["kind"] == "probes (ridge)"]["work"].mean(),
        "all jobs' work, CPU s": jobs["work"].sum(),
        "with their starts": jobs["work"].sum() + jobs["start"].sum(),
        "the largest job, MB": jobs["peak"].max(),
        "report.html, MB": (now / "results/report.html").stat().st_size / 1e6,
    }
    return pd.concat([jobs.groupby("kind")["work"].sum(), pd.Series(totals)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder for the runs")
    parser.add_argument("--width", type=int, default=384)
    options = parser.parse_args()
    table = pd.DataFrame({n: measure(options.folder, n, options.width) for n in (6000, 60_000)})
    print(table.assign(ratio=table[60_000] / table[6000]).round(1).to_string())

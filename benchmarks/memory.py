"""Each kind of job's peak memory against its request, at 8,192 columns and at 200,000 places."""

import argparse
from pathlib import Path

import pandas as pd
import torch
import transformers as hf
from costs import job_costs
from runs import prepare, run, save_vectors, some_places

#: In MB: on a cluster, two Snakemakes stay in memory beside the job.
STARTERS = 400
LOCAL = ["places", "models", "publish_places"]
CASES = {"wide": (6204, 8192), "long": (200_000, 768)}


def save_model(folder: Path, width: int) -> None:
    """Random weights, and a layer so thin that only its width counts."""
    thin = {"num_attention_heads": 1, "head_dim": 16, "intermediate_size": 16}
    tokenizer = hf.AutoTokenizer.from_pretrained("google-bert/bert-base-cased")
    config = hf.LlamaConfig(
        vocab_size=len(tokenizer), hidden_size=width, num_hidden_layers=1, **thin
    )
    torch.manual_seed(0)
    hf.LlamaModel(config).bfloat16().save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def measure(folder: Path, count: int, width: int) -> pd.DataFrame:
    places = some_places(count)
    prepare(
        folder,
        places,
        models=["./model", "file.npz"],
        tasks=["gps", "similarity"],
        layers=[0, 1],
        names_per_job=50_000 if width < 1000 else 8192,
        probe_catalog={"mlp": {"max_epochs": 1}, "lasso": {"max_iter": 5}},
        strict={"splits": ["is_test"], "folds": 2, "baselines": ["char-ngrams", "spelling"]},
    )
    if not (folder / "model").exists():
        save_model(folder / "model", width)
        save_vectors(folder / "file.npz", places[10:], 16)  # It lacks names, so all are refitted.
    run(folder, "results/report.html")
    within = [
        "tasks=[within_country, borders]",
        "models=[./model]",
        "datasets=[places.csv, countries]",
    ]
    run(
        folder,
        "results/strict/summary.csv",
        "--config",
        *within,
        "strict={layer_sweep: false, baselines: []}",
    )
    jobs = job_costs(folder)
    is_submitted = jobs["log"].str.contains("/") & ~jobs["kind"].isin(LOCAL)
    jobs["share"] = (jobs["peak"] + STARTERS * is_submitted) / jobs["asked"]
    return jobs.sort_values("share").groupby("kind")[["peak", "asked", "share"]].last()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the runs: 12 GB")
    parser.add_argument("--only", choices=CASES)
    options = parser.parse_args()
    names = [options.only] if options.only else CASES
    table = pd.concat({name: measure(options.folder / name, *CASES[name]) for name in names})
    print(table.round(2).to_string())
    if len(over := table[table["share"] > 1]):
        raise SystemExit(f"Over their requests: {list(over.index)}")

"""`--preset fast` against float32: the time, and each GPS PER.

On a processor without units for bfloat16, the preset changes nothing. Their arithmetic is then
imitated, by rounding each product's factors and result, so only the PERs say anything.
"""

from timing import timed  # isort: skip

import argparse
from functools import partial
from unittest.mock import patch

import pandas as pd
import torch

import placeprobe
from placeprobe.models import matmul, running
from placeprobe.probing.probes import mlp_torch

DATASETS = {
    "countries": ("geonames-countries", None, 5),
    "large cities": ("geonames-cities", 1e6, None),
}


def measure(model: str, dataset: str, products: str, epochs: int) -> dict[str, float]:
    source, least, folds = DATASETS[dataset]
    places = placeprobe.read_places(source, min_population=least)
    embed = partial(placeprobe.embed, model, places["name"], device="cpu", products=products)
    found = {}
    found["embedding, s"], vectors = timed(embed)
    for probe, entry in {"lasso": {}, "mlp": {"products": products, "max_epochs": epochs}}.items():
        fit = partial(placeprobe.probe, vectors, places, "gps", probe, 4, folds=folds, **entry)
        found[f"{probe}, s"], scores = timed(fit)
        found[f"{probe}, PER"] = 1 - scores["value"][0] / scores["value"][1:].mean()
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["bert", "gpt2", "roberta"])
    parser.add_argument("--epochs", type=int, default=2000)
    options = parser.parse_args()
    print("Units for bfloat16:", matmul.has_bfloat16(torch.device("cpu")))
    always = {"uses_bfloat16": lambda products, device: products == "bfloat16"}
    with patch.multiple(running, **always), patch.multiple(mlp_torch, **always):
        runs = {
            (model, dataset, products): measure(model, dataset, products, options.epochs)
            for model in options.models
            for dataset in DATASETS
            for products in ("float32", "bfloat16")
        }
    table = pd.DataFrame(runs).T
    print(table.round(3).to_string())
    gaps = table.filter(like="PER").groupby(level=[0, 1]).diff().abs()
    print(f"The largest difference in PER is {(gap := gaps.max(axis=None)):.3f}.")
    if gap > 0.02:
        raise SystemExit("That is more than 0.02.")

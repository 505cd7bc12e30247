"""The CUDA paths against the CPU's results, then the default experiment under the gpu profile.

The models have the real shapes and tokenizers but random weights, so only small files are fetched.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch
import yaml
from transformers import AutoConfig, AutoModel, AutoTokenizer

import placeprobe
from placeprobe.config import load_config
from placeprobe.places.dataset import Dataset
from placeprobe.probing.fit import fit_block
from placeprobe.probing.probes.mlp import Mlp
from placeprobe.probing.probes.probe import Block
from placeprobe.probing.splits import Split
from placeprobe.probing.tasks.gps import Degrees

MODELS = ["bert", "bert-large", "gpt2", "roberta", "roberta-large"]


def save_random(name: str, folder: Path) -> None:
    model = load_config(local=False).model(name).origin
    assert model
    config = AutoConfig.from_pretrained(model.source, revision=model.revision)
    torch.manual_seed(0)
    AutoModel.from_config(config).save_pretrained(folder)
    AutoTokenizer.from_pretrained(model.source, revision=model.revision).save_pretrained(folder)


def compare(folder: Path) -> None:
    cities = placeprobe.read_places("geonames-cities")
    for name in reversed(MODELS):
        start = time.perf_counter()
        vectors = placeprobe.embed(folder / name, cities["name"], device="cuda")
        seconds = time.perf_counter() - start
        on_cpu = placeprobe.embed(folder / name, cities["name"][::50], device="cpu")
        gap = np.abs(vectors[::50] - on_cpu).max()
        print(f"{name}: {seconds:.1f} s for the cities in three contexts; {gap:.1e} from the CPU")
        assert gap < 1e-3

    def fit(device: str, epochs: int) -> tuple[float, np.ndarray]:
        probe = Mlp(max_epochs=epochs, patience=epochs)
        block, start = Block(0, range(11), device=device), time.perf_counter()
        scores = fit_block(vectors, Dataset.of(cities), Degrees(), Split(), probe, block).scores
        return time.perf_counter() - start, scores["value"].to_numpy()

    gap = np.abs(fit("cuda", 30)[1] / fit("cpu", 30)[1] - 1).max()
    cost = 1000 * fit("cuda", 500)[0] / (11 * 500)
    print(f"MLP: {cost:.2f} ms per fit and epoch; after 30 epochs {gap:.1e} from the CPU's error")
    assert gap < 0.02


def run_experiment(folder: Path) -> None:
    (folder / "config.yaml").write_text(yaml.safe_dump({"models": [f"./{m}" for m in MODELS]}))
    command = [sys.executable, "-m", "placeprobe", "run", "--workflow-profile", "gpu"]
    start = time.perf_counter()
    with (folder / "run.log").open("w") as log:
        subprocess.run(command, cwd=folder, stdout=log, stderr=log, check=True)
    print(f"The default experiment: {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the models and results: 12 GB")
    parser.add_argument("--only", choices=["compare", "experiment"])
    options = parser.parse_args()
    for name in MODELS:
        if not (options.folder / name).exists():
            save_random(name, options.folder / name)
    if options.only != "experiment":
        compare(options.folder)
    if options.only != "compare":
        run_experiment(options.folder)

"""Planning the probing stage, for either protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from placeprobe.config import Config
from placeprobe.config.catalogs import MlpEntry, ProbeEntry
from placeprobe.errors import ConfigError
from placeprobe.places.borders import one_row_per_country
from placeprobe.plan.data import Places, Vectors
from placeprobe.plan.pieces import Inputs, Needs, Piece, Pieces, flatten
from placeprobe.probing import PROTOCOLS
from placeprobe.registry import build


@dataclass(frozen=True)
class Design:
    """A task on a dataset with one split: what all models and probes meet alike."""

    task: str
    split: str
    recipe: dict[str, Any]
    classifies: bool


def blocks(controls: int, size: int) -> list[list[int]]:
    """The permutations of each job. The real task joins the first, unless each fit is a job."""
    if size == 1:
        return [[permutation] for permutation in range(controls + 1)]
    ends = range(1 + size, controls + 1, size)
    return [list(range(a, b)) for a, b in zip([0, *ends], [*ends, controls + 1], strict=True)]


def designs(
    config: Config, protocol: str, places: Places, tasks: Sequence[str], splits: Sequence[str]
) -> tuple[list[Design], list[dict[str, str]]]:
    """What a protocol runs on a dataset, and what it leaves out and why."""
    entry, table = config.dataset(places.name), places.dataset.places
    folds = config.strict.folds if protocol == "strict" else entry.folds
    chosen, left_out = [], []
    for task in (task for task in tasks if task in PROTOCOLS[protocol].tasks):
        recipe: dict[str, Any] = {"class": PROTOCOLS[protocol].tasks[task], "folds": folds}
        if (protocol, task) == ("paper", "population"):
            recipe["population_unit"] = entry.population_unit
        classifies, why = build(recipe).classifies, build(recipe).lacks(places.dataset)
        if why:
            left_out.append({"dataset": places.name, "task": task, "reason": why})
            continue
        by_country = one_row_per_country(table)
        if classifies and protocol == "strict":  # Its folds always hold out whole places.
            wanted = ["country" if by_country else "random"]
        else:
            wanted = ["random"] if by_country else list(splits)
        for split in wanted:
            if split == "country" and (
                "country" not in table or table["country"].nunique() < folds
            ):
                why = f"its places are not in {folds} or more known countries"
                left_out.append(
                    {"dataset": places.name, "task": f"{task}, by country", "reason": why}
                )
                continue
            design = recipe | {"together": PROTOCOLS[protocol].splits[split]}
            try:
                build(design).examples(places.dataset, seed=0)
            except ConfigError as error:
                raise ConfigError(f"datasets: {places.name}: {error}") from None
            chosen.append(Design(task, split, design, classifies))
    return chosen, left_out


@dataclass
class ProbePlanner:
    config: Config
    pieces: Pieces

    def probes(
        self,
        vectors: Vectors,
        design: Design,
        name: str,
        probe: ProbeEntry,
        seed: int,
        *,
        peers: Sequence[Vectors] = (),
        each_layer: bool = False,
    ) -> list[Piece]:
        """A task and its controls, in blocks. `peers` are the models of the same table."""
        recipe = probe.recipe(design.task)
        stacked = isinstance(probe, MlpEntry) and probe.backend == "torch"
        gpu = stacked and self.config.device == "cuda"
        inputs = self._inputs(vectors, peers)
        settings = {"task": design.recipe, "probe": recipe, "seed": seed, "shards": None}
        if each_layer:
            inputs["vectors"], settings["shards"] = flatten(vectors.shards), vectors.shards
        count = len(vectors.places.dataset.places)
        slow = isinstance(probe, MlpEntry) or each_layer
        title = f"{name}-{design.split}{'-layers' * each_layer}-seed{seed}"
        return [
            self.pieces.add(
                "probe",
                [vectors.model.name, vectors.places.stem, design.task, f"{title}-p{block[0]}"],
                settings | {"permutations": block},
                inputs=inputs,
                code=[design.recipe["class"], recipe["class"], *PROBE_CODE],
                extras={"device": "cuda" if gpu else "cpu"},
                needs=Needs(
                    mem_mb=1000 + 1500 * gpu + count // 10,
                    runtime=10 + (len(block) * (2 + count // 1000) if slow else count // 1000),
                    gpu=int(gpu),
                    disk=20 * count * (20 if each_layer else len(block)),
                    small=not gpu and (count < 1000 or not slow),
                ),
            )
            for block in blocks(self.config.controls, probe.block_size(self.config.device))
        ]

    def analysis(
        self, rule: str, vectors: Vectors, settings: dict[str, Any], peers: Sequence[Vectors]
    ) -> Piece:
        """A job that reads one model's mean vectors and has no controls."""
        count = len(vectors.places.dataset.places)
        return self.pieces.add(
            rule,
            [vectors.model.name, vectors.places.stem],
            settings,
            inputs=self._inputs(vectors, peers),
            code=[f"placeprobe.probing.{rule}", "placeprobe.probing.stored"],
            needs=Needs(mem_mb=1000 + count // 10, runtime=10 + count // 2000),
        )

    def _inputs(self, vectors: Vectors, peers: Sequence[Vectors]) -> Inputs:
        # Only a file of vectors can lack a name.
        limiting = [p for p in peers if p.model.has_files and not p.model.contextual]
        common = sorted(peer.mean.path() for peer in limiting if self.config.common_places)
        return {**vectors.places.inputs(), "vectors": vectors.mean.path(".npy"), "common": common}


PROBE_CODE = ("placeprobe.probing.fit", "placeprobe.probing.stored")

"""What the Snakefile asks of the plan, as functions of a job's wildcards."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from placeprobe.config import load_config
from placeprobe.errors import PlaceprobeError, plain_messages
from placeprobe.files import PACKAGE, read_json
from placeprobe.plan.pieces import Piece
from placeprobe.plan.studies import STUDIES, Plan, manifest

OfJob = Callable[..., Any]


class Jobs:
    """`workflow` and `ancient` are Snakemake's, which this package never imports."""

    def __init__(self, workflow: Any, ancient: Callable[[Any], Any]) -> None:
        self.ancient = ancient
        # For jobs under `--sdm conda`: see envs/environment.post-deploy.sh.
        os.environ["PLACEPROBE_LIBRARY"] = str(PACKAGE.parent)
        settings, resources = workflow.config_settings, workflow.resource_settings
        overrides = dict(settings.config)
        # The gpu profile cannot say this with `config`, which any --config would replace.
        if "device" in (resources.default_resources or {}):
            overrides["device"] = "cuda"
        with plain_messages():
            self.plan = Plan(load_config(settings.configfiles, overrides))
            for name in STUDIES:
                # A study's mistakes are reported when a target needs it, and stop no other study.
                with suppress(PlaceprobeError):
                    self.plan.current(name)
                    if workflow.is_main_process:
                        self.plan.write_manifest(name)
        # In the default profile, this cap would also shrink what a cluster is asked for.
        local = workflow.is_main_process and resources.nodes is None
        if local and not {"mem", "mem_mb"} & set(workflow.global_resources):
            workflow.register_resource("mem_mb", int(0.75 * psutil.virtual_memory().total / 1e6))

    def piece(self, wildcards: Any) -> Piece:
        with plain_messages():
            if wildcards.piece not in self.plan.pieces.by_key:
                raise PlaceprobeError(f"{wildcards.piece} is not a piece of the current config.")
        return self.plan.pieces.by_key[wildcards.piece]

    def inputs(self, wildcards: Any) -> dict[str, Any]:
        """A piece's path already says which inputs made it, so their age is of no interest."""
        return {name: self.ancient(paths) for name, paths in self.piece(wildcards).inputs.items()}

    def params(self, wildcards: Any) -> dict[str, Any]:
        return self.piece(wildcards).params

    def mem_mb(self, wildcards: Any, attempt: int) -> int:
        piece = self.piece(wildcards)
        record = Path(str(piece.inputs.get("record", piece.inputs.get("trained", ""))))
        weights = read_json(record)["megabytes"] if record.is_file() else 0
        return int(piece.needs.mem_mb + piece.needs.model_copies * weights) * attempt

    def runtime(self, wildcards: Any, attempt: int) -> int:
        return self.piece(wildcards).needs.runtime * attempt

    def gpu(self, wildcards: Any) -> int:
        return self.piece(wildcards).needs.gpu

    def group(self, wildcards: Any) -> str | None:
        piece = self.piece(wildcards)
        return f"small_{piece.rule}" if piece.needs.small else None

    def study(self, name: str, checkpoints: Any) -> dict[str, Any]:
        """The inputs of a study's targets. Optional models' pieces wait for their download."""

        def certain(wildcards: Any) -> list[str]:
            with plain_messages():
                optional = self.plan.optional(name)
            if optional and self.plan.config.common_places:
                return []
            return self.plan.study(name).files(without=optional)

        def rest(wildcards: Any) -> list[str]:
            tried = [
                checkpoints.try_fetch.get(piece=p.key) for p in self.plan.optional(name).values()
            ]
            known = set(certain(wildcards))
            others = [path for path in self.plan.current(name).files() if path not in known]
            return [job.output[0] for job in tried] + others

        return {"pieces": certain, "optional": rest, "manifest": manifest(name)}

    def index(self, name: str) -> OfJob:
        return lambda wildcards: self.plan.current(name).index

    def places_files(self, wildcards: Any) -> list[str]:
        with plain_messages():
            return [f"results/places/{name}.parquet" for name in self.plan.public_places()]

    def places_piece(self, wildcards: Any) -> str:
        with plain_messages():
            known = self.plan.public_places()
            known |= {places.name: places for places in known.values()}
            if wildcards.dataset not in known:
                raise PlaceprobeError(f"{wildcards.dataset} is not in `datasets`. Add it there.")
        return known[wildcards.dataset].piece.path(".parquet")

    def selected(self, path: str, *tasks: str) -> list[str]:
        """`path` if one of `tasks` is selected."""
        return [path] if set(tasks) & set(self.plan.config.tasks) else []

    def unused(self, wildcards: Any) -> list[str]:
        with plain_messages():  # What a study that cannot be planned needs is not known.
            for name in STUDIES:
                self.plan.current(name)
        return [str(path) for path in self.plan.pieces.unused()]

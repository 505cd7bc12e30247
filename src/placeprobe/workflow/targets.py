"""What the rules ask of a study, for the jobs that write its public files."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from placeprobe.checksums import digest
from placeprobe.cost import Cost
from placeprobe.errors import PlaceprobeError, plain_messages, say
from placeprobe.pieces.fits import Fit
from placeprobe.pieces.inputs import Availability
from placeprobe.pieces.recipe import Needs, all_recipes, plain
from placeprobe.workflow import snakemake_internals
from placeprobe.workflow.grid import Grid
from placeprobe.workflow.job import WithImportPaths
from placeprobe.workflow.stamps import PlannedStudy, Stamp, existing, main_report

if TYPE_CHECKING:
    from placeprobe.workflow.plan import Plan

#: In bytes, for each example of each real task.
GATHERED = 400

#: Snakemake's input functions.
Input = Callable[[Any], Any]
#: From a study to some of its recipes, or of its public files.
Part = Callable[[Any], Any]


class Targets:
    def __init__(self, plan: "Plan", grid: type[Grid], fan_out: Callable[[Any], Any]) -> None:
        self.plan, self.grid, self.fan_out = plan, grid, fan_out
        self.variants: dict[frozenset[str], Any] = {}
        self.asked = False
        self.forced: set[str] = set()

    def planned(self, without: frozenset[str] = frozenset()) -> Any:
        """The study without those models."""
        if without not in self.variants:
            self.variants[without] = self.fan_out(self.grid(self.plan.stages, without))
            self.plan.add(self.variants[without])
        return self.variants[without]

    def optional(self) -> dict[str, Availability]:
        return self.grid(self.plan.stages).optional()

    def current(self) -> Any:
        """The study without the optional models that are known to be unavailable."""
        self.planned()  # So that a run knows all that it may come to need.
        failed = set()
        for name, piece in self.optional().items():
            if self.plan.old.record(piece)["error"] if self.plan.is_old(piece) else piece.error():
                failed.add(name)
        return self.planned(frozenset(failed))

    def digest(self) -> str | None:
        """Of all that the public files are made from, or None if that cannot be planned."""
        try:
            return digest(plain(self.planned()))
        except PlaceprobeError:
            return None

    def outdated(self) -> list[str]:
        """The public files that were made for another plan, or from other files or code."""
        return [path for path in existing(self.grid.public) if not self._is_current(path)]

    @property
    def main_report(self) -> str:
        return main_report(self.grid.public)

    def has_outdated_report(self) -> bool:
        return Path(self.main_report).exists() and not self._is_current(self.main_report)

    def inputs(
        self, target: str, companions: Part | None = None, **parts: Part
    ) -> dict[str, Input]:
        """For the job that writes `target`: the pieces of each part of the study, and other public
        files. If the target is fresh they are ancient, and if not the job is forced."""

        @plain_messages()
        def files(part: Part, wildcards: Any) -> Any:
            self.asked, study, workflow = True, self._certain(), self.plan.workflow
            paths = (
                part(study) if part is companions else self.plan.files_with_ancestors(part(study))
            )
            path = target.format(**wildcards)
            self.plan.public_targets.add(path)
            if self._is_fresh(path):
                return self.plan.ancient(paths)
            if Path(path).exists() and path not in self.forced:
                self.forced.add(path)
                snakemake_internals.force(workflow, [path])
                if not workflow.executor_plugin:  # as for --report, which takes the file as it is
                    say(f"{path} is out of date. Run the workflow to rebuild it.")
            return paths

        named = parts | {"companions": companions}
        return {name: partial(files, part) for name, part in named.items() if part}

    def each(self, target: str, part: Callable[..., Any]) -> Input:
        """The same for a target with wildcards, which `part` is given after the study."""

        def files(wildcards: Any) -> Any:
            inputs = self.inputs(target, pieces=lambda study: part(study, **wildcards))
            return inputs["pieces"](wildcards)

        return files

    def other_report_inputs(self, target: str) -> Input:
        """Those of the reports that `target` takes in which this run is asked to build.

        `target` is also built again when one of the others has become, or ceased to be, outdated.
        """

        def files(wildcards: Any) -> Any:
            paths = [
                path for path in self.plan.other_reports(wildcards) if self.plan.is_wanted(path)
            ]
            has_right_marks = Stamp.of(target).outdated == self.plan.outdated_reports(wildcards)
            if has_right_marks and all(map(self._is_fresh, paths)):
                return self.plan.ancient(paths)
            snakemake_internals.force(self.plan.workflow, [target])
            return paths

        return files

    def tried(self, checkpoint: Any) -> Input:
        """An input that makes Snakemake plan again after the optional models were tried."""

        def files(wildcards: Any) -> Any:
            pieces = list(self.optional().values())
            if self.plan.run:
                for piece in pieces:
                    checkpoint.get(model=piece.name, digest=piece.digest)
            paths = self.plan.files_with_ancestors(pieces)
            is_retried = not self.plan.files_to_retry.isdisjoint(paths)
            if is_retried or self.plan.workflow.dag_settings.forcerun:
                return paths
            return self.plan.ancient(paths)

        return files

    def mem_mb(self, wildcards: Any) -> int:
        """A gathering job may hold every fit's predictions."""
        return Needs(Cost(600e6 + GATHERED * self._predictions)).mem_mb

    @cached_property
    def _predictions(self) -> int:
        fits = (each for each in all_recipes(self.planned()).values() if isinstance(each, Fit))
        return sum(fit.extent[0] for fit in fits if fit.permutations[0] == 0)

    def study_for_job(self, wildcards: Any) -> WithImportPaths:
        grid, study = self.grid, self.current()
        return WithImportPaths(
            PlannedStudy(grid.name, grid.public, str(self.digest()), study, self.plan.pins)
        )

    def _is_fresh(self, path: str) -> bool:
        """Whether it is up to date, and this run makes nothing again that it stands on."""
        if self.plan.damaged or self.plan.workflow.dag_settings.forcerun:
            return False
        return self._is_current(path) and self.plan.files_to_retry.isdisjoint(Stamp.of(path).files)

    def _is_current(self, path: str) -> bool:
        stamp = Stamp.of(path)
        holds = self._is_planned(stamp) and stamp.holds()
        return holds and all(map(self._is_current, stamp.companions))

    def _certain(self) -> Any:
        """What a run needs whatever becomes of its optional models."""
        current, workflow, config = self.current(), self.plan.workflow, self.plan.stages.config
        paths = {piece.path() for piece in self.optional().values()}
        if not self.plan.run or paths <= workflow.checkpoints.created_output:
            return current
        # With `common_places`, every fit depends on which models there are.
        return self.planned(frozenset(config.models if config.common_places else self.optional()))

    def _is_planned(self, stamp: Stamp) -> bool:
        now = {name: s.digest() for name, s in self.plan.studies.items() if name in stamp.plans}
        return bool(now) and now == stamp.plans

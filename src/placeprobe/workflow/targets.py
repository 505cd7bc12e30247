"""What the rules ask of a study, for the jobs that write its public files."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from placeprobe.checksums import digest
from placeprobe.errors import PlaceprobeError, plain_messages
from placeprobe.pieces.inputs import Availability
from placeprobe.pieces.recipe import all_recipes, plain
from placeprobe.studies.common.grid import Grid
from placeprobe.workflow.job import Parcel
from placeprobe.workflow.stamps import Edition, Stamp, existing

if TYPE_CHECKING:
    from placeprobe.workflow.plan import Plan

#: Snakemake's input functions.
Input = Callable[[Any], Any]


class Targets:
    def __init__(self, plan: "Plan", grid: type[Grid], fan_out: Callable[[Any], Any]) -> None:
        self.plan, self.grid, self.fan_out = plan, grid, fan_out
        self.variants: dict[frozenset[str], Any] = {}
        self.asked = False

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
        return self.planned(frozenset(name for name, p in self.optional().items() if p.error()))

    def digest(self) -> str | None:
        """Of all that the public files are made from, or None if that cannot be planned."""
        try:
            return digest(plain(self.planned()))
        except PlaceprobeError:
            return None

    def outdated(self) -> list[str]:
        """The public files that were made for another plan."""
        return [path for path in existing(self.grid.public) if not self._is_planned(Stamp.of(path))]

    def reads(self, part: Callable[[Any], Any]) -> Input:
        """The pieces of that part of the study."""
        return self.paths(lambda study: self.plan.files(part(study)))

    def paths(self, of_study: Callable[[Any], list[str]]) -> Input:
        """Snakemake passes over a job beyond one that must run, unless an input that is not
        ancient leads from the one to the other. So the forced pieces join every input, and only
        what a fresh file was made from is ancient."""

        @plain_messages()
        def files(wildcards: Any) -> Any:
            self.asked = True
            study, vouched = self._certain(), self._vouched
            paths = [*of_study(study), *self._forced]
            return [self.plan.ancient(path) if path in vouched else path for path in paths]

        return files

    def tried(self, checkpoint: Any) -> Input:
        """It has the other inputs asked for again, once the optional models were tried."""

        def pieces(study: Any) -> list[Availability]:
            for piece in self.optional().values() if self.plan.run else ():
                checkpoint.get(model=piece.name, digest=piece.digest)
            return list(self.optional().values())

        return self.reads(pieces)

    def parcel(self, wildcards: Any) -> Parcel:
        return Parcel(Edition(self.grid.name, self.grid.public, str(self.digest()), self.current()))

    @cached_property
    def _forced(self) -> list[str]:
        """The files of the damaged pieces, or of any that the user may have forced."""
        by_user, damaged = self.plan.workflow.dag_settings.forcerun, self.plan.damaged
        recipes = all_recipes(self.current()).values()
        return self.plan.files(
            [r for r in recipes if r.digest in damaged or (by_user and r.is_whole())]
        )

    @cached_property
    def _vouched(self) -> set[str]:
        """What the public files were made from, if all are fresh. Stale ones are forced."""
        stamps = {path: Stamp.of(path) for path in existing(self.grid.public)}
        stale = [path for path, s in stamps.items() if not (self._is_planned(s) and s.holds())]
        self.plan.workflow.dag.forcefiles.update(stale)
        return (
            set() if stale or self._forced else {path for s in stamps.values() for path in s.read}
        )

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

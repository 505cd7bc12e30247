"""The two protocols: which class stands for each task, and how its places are split."""

from dataclasses import dataclass

from placeprobe.probing.splits import Split
from placeprobe.probing.tasks.borders import OrderedPairs
from placeprobe.probing.tasks.borders_held_out import HeldOutPairs
from placeprobe.probing.tasks.gps import Degrees, ExplainedDegrees
from placeprobe.probing.tasks.gps_sphere import Sphere
from placeprobe.probing.tasks.neighbours import Neighbours
from placeprobe.probing.tasks.population import LogPopulation, Population
from placeprobe.probing.tasks.task import Task
from placeprobe.probing.tasks.within_country import WithinCountry

STRICT_TASKS: dict[str, Task] = {
    "gps": Sphere(),
    "population": LogPopulation(),
    "borders": HeldOutPairs(),
    "neighbours": Neighbours(),
    "within_country": WithinCountry(),
    "degrees": ExplainedDegrees(),
}
#: The probe of the paper's tasks that classify.
PAPER_CLASSIFIER = "mlp"


@dataclass(frozen=True)
class Design:
    """A task with one split: what all models and probes meet alike."""

    name: str  # the task's, in the config
    task: Task
    split: Split

    @property
    def columns(self) -> frozenset[str]:
        """Those of the table that bear on it, beside the usual ones."""
        names = [*(column.name for column in self.task.reads), self.split.column]
        return frozenset(filter(None, names))


def paper_tasks(population_unit: float = 1.0) -> dict[str, Task]:
    return {
        "gps": Degrees(),
        "population": Population(per=population_unit),
        "borders": OrderedPairs(),
    }

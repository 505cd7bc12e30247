"""The tasks of the paper's protocol and of the strict protocol, by their names in the config."""

from dataclasses import dataclass

from placeprobe.probing.splits import Split
from placeprobe.probing.tasks.gps import Degrees, ExplainedDegrees
from placeprobe.probing.tasks.gps_sphere import Sphere, WithinCountry
from placeprobe.probing.tasks.pairs import HeldOutPairs, Neighbours, OrderedPairs
from placeprobe.probing.tasks.population import LogPopulation, Population
from placeprobe.probing.tasks.task import Task

STRICT_TASKS: dict[str, Task] = {
    "gps": Sphere(),
    "population": LogPopulation(),
    "borders": HeldOutPairs(),
    "neighbours": Neighbours(),
    "within_country": WithinCountry(),
    "degrees": ExplainedDegrees(),
}
#: The probe that the paper's protocol uses for classification tasks.
PAPER_CLASSIFIER = "mlp"


@dataclass(frozen=True)
class Design:
    """A task together with a split. All models and probes are evaluated on the same designs."""

    name: str  # the task's name in the config
    task: Task
    split: Split

    @property
    def columns(self) -> frozenset[str]:
        """Return the names of the table's columns that the task or the split asks for."""
        names = [*(column.name for column in self.task.reads), self.split.column]
        return frozenset(filter(None, names))


def paper_tasks(population_unit: float = 1.0) -> dict[str, Task]:
    """Return the paper's tasks by name, with population in units of `population_unit` people."""
    population = Population(per=population_unit)
    return {"gps": Degrees(), "population": population, "borders": OrderedPairs()}

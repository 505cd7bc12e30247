"""Tasks, splits, probes, controls and metrics."""

from dataclasses import dataclass

PROBES = {
    "lasso": "placeprobe.probing.probes.lasso:Lasso",
    "mlp-torch": "placeprobe.probing.probes.mlp_torch:TorchMlp",
    "mlp-sklearn": "placeprobe.probing.probes.mlp_sklearn:SklearnMlp",
    "ridge": "placeprobe.probing.probes.ridge:Ridge",
    "logistic": "placeprobe.probing.probes.logistic:Logistic",
}


@dataclass(frozen=True)
class Protocol:
    tasks: dict[str, str]  # each task's class
    splits: dict[str, str]  # each split, and what it keeps on one side (see `splits.draw_folds`)
    classifier: str  # the probe for tasks that classify


PROTOCOLS = {
    "paper": Protocol(
        tasks={
            "gps": "placeprobe.probing.tasks.gps:Degrees",
            "population": "placeprobe.probing.tasks.population:Population",
            "borders": "placeprobe.probing.tasks.borders:OrderedPairs",
        },
        splits={"random": "row"},
        classifier="mlp",
    ),
    "strict": Protocol(
        tasks={
            "gps": "placeprobe.probing.tasks.gps_sphere:Sphere",
            "population": "placeprobe.probing.tasks.population:LogPopulation",
            "borders": "placeprobe.probing.tasks.borders_held_out:HeldOutPairs",
        },
        splits={"random": "name", "country": "country"},
        classifier="logistic",
    ),
}
#: Similarity fits no probe, so it is in no protocol's table.
TASKS = (*PROTOCOLS["paper"].tasks, "similarity")

"""The figures of Liétard, Abdou and Søgaard (2021), to show beside ours."""

from placeprobe.config.schema import PAPER_CONTEXTS, PAPER_LAYERS
from placeprobe.places.dataset import DatasetEntry
from placeprobe.probing.probes.lasso import Lasso
from placeprobe.probing.probes.mlp import Mlp
from placeprobe.scoring.study import ProbingStudy, Trial
from placeprobe.vectors.model import Model, Reading

#: The paper's models. Each row of FIGURES is in this order.
SOURCES = (
    "word2vec-google-news-300",
    "google-bert/bert-base-cased",
    "google-bert/bert-large-cased",
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "FacebookAI/roberta-large",
)
#: By dataset, task, probe and quantity.
FIGURES: dict[tuple[str, str, str, str], tuple[float, ...]] = {
    ("cities", "gps", "mlp", "gain"): (0.666, 0.479, 0.585, 0.424, 0.466, 0.517),
    ("countries", "gps", "mlp", "gain"): (0.57, 0.424, 0.58, 0.422, 0.405, 0.468),
    ("cities", "gps", "lasso", "gain"): (0.498, 0.454, 0.555, 0.364, 0.398, 0.466),
    ("countries", "gps", "lasso", "gain"): (0.395, 0.394, 0.465, 0.349, 0.378, 0.454),
    ("cities", "population", "mlp", "gain"): (0.507, 0.694, 0.704, 0.624, 0.696, 0.707),
    ("countries", "population", "mlp", "gain"): (0.618, 0.59, 0.63, 0.568, 0.528, 0.505),
    ("cities", "population", "lasso", "gain"): (0.628, 0.539, 0.55, 0.447, 0.403, 0.531),
    ("countries", "population", "lasso", "gain"): (-0.242, 0.116, 0.276, 0.372, 0.078, 0.116),
    ("countries", "borders", "mlp", "real"): (0.849, 0.856, 0.873, 0.808, 0.817, 0.843),
    ("countries", "borders", "mlp", "control"): (0.49, 0.51, 0.51, 0.51, 0.51, 0.52),
    ("countries", "borders", "mlp", "gain"): (0.36, 0.34, 0.37, 0.3, 0.31, 0.32),
    ("cities", "similarity", "", "intra"): (0.51, 0.83, 0.77, 0.9, 0.92, 0.94),
    ("cities", "similarity", "", "inter"): (0.24, 0.77, 0.65, 0.89, 0.89, 0.93),
    ("cities", "similarity", "", "gap"): (0.27, 0.06, 0.12, 0.01, 0.03, 0.01),
    ("cities", "gps", "mlp", "real"): (2612, 4195, 3315, 4613, 4278, 3876),
    ("cities", "gps", "mlp", "control"): (7825, 8057, 7997, 8011, 8007, 8029),
    ("cities", "gps", "lasso", "real"): (3447, 3780, 3077, 4498, 4148, 3686),
    ("cities", "gps", "lasso", "control"): (6870, 6920, 6911, 7070, 6894, 6903),
    ("countries", "gps", "mlp", "real"): (3738, 4950, 3603, 5111, 5522, 4764),
    ("countries", "gps", "mlp", "control"): (8695, 8598, 8578, 8840, 9275, 8960),
    ("countries", "gps", "lasso", "real"): (4379, 4944, 4488, 5658, 5036, 4433),
    ("countries", "gps", "lasso", "control"): (7234, 8152, 8394, 8684, 8096, 8125),
    ("countries", "population", "mlp", "real"): (12142, 16382, 17166, 15264, 15266, 16390),
    ("countries", "population", "mlp", "control"): (31815, 39952, 46365, 35333, 32338, 33112),
    ("countries", "population", "lasso", "real"): (22112, 26583, 22559, 32130, 26375, 22927),
    ("countries", "population", "lasso", "control"): (17810, 30063, 31174, 51171, 28592, 25923),
}
#: The paper's headings for the tables that show one task.
HEADINGS = {
    "borders": "Table 2: borders",
    "gps": "Table A.1: GPS error",
    "population": "Table A.2: population error",
}
#: The built-in datasets that replace the paper's own, as config.yaml defines them.
DATASETS = {
    "cities": DatasetEntry(source="geonames-cities", min_population=100_000),
    "countries": DatasetEntry(source="geonames-countries", folds=5, population_unit=1e6),
}
CONTROLS = 10
CORRECTIONS = (
    "Two of the paper's controls contradict its own Table 1, and are shown as that table implies: "
    "RoBERTa's Lasso control for country GPS (printed as 6091) and GPT-2's MLP control for "
    "country population (printed as 3566)."
)


def published(
    study: ProbingStudy, model: Model, dataset: str, quantity: str, trial: Trial | None = None
) -> float | None:
    """Return the paper's figure, if every setting that affects it is as in the paper.

    The names that the config uses do not matter. `trial` gives the task, the context and the probe.
    Without a trial, `quantity` is one of the similarity analysis.
    """
    entry = next(each.entry for each in study.datasets if each.name == dataset)
    if entry.source == "geonames-cities" and entry.min_population is None:
        entry = entry.model_copy(update={"min_population": 100_000})
    theirs = next((name for name, own in DATASETS.items() if own == entry), "")
    reading, source = Reading(PAPER_CONTEXTS, PAPER_LAYERS), model.source
    if (
        model.identifier not in SOURCES
        or source != type(source)()
        or study.reading.of(source) != reading.of(source)
        or study.common_places
    ):
        return None
    key = (theirs, "similarity", "", quantity)
    if trial:
        task, probe = trial.design.name, trial.fits[0].probe
        as_theirs = type(probe) in (Lasso, Mlp) and (
            probe.model_dump(exclude={"backend"})
            == type(probe)().for_task(task).model_dump(exclude={"backend"})
        )
        controls_differ = quantity != "real" and study.controls != CONTROLS
        if trial.context != "mean" or not as_theirs or controls_differ:
            return None
        key = (theirs, task, probe.kind, quantity)
    return FIGURES[key][SOURCES.index(model.identifier)] if key in FIGURES else None

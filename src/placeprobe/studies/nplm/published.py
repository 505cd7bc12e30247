"""The figures of "Observing the Probabilities", to show beside ours."""

from typing import Any

from placeprobe.studies.nplm.runs import TrainedExperiment
from placeprobe.studies.nplm.settings import Experiment

SMALL, LARGE = {"corpus": "cat-and-dog"}, {"corpus": "animals", "steps": 3000}
COLUMNS = ("parameters", "floor", "train_loss", "heldout_loss", "cat/dog", "mat/rug")
#: The settings of each experiment of the text, and its figures in the order of COLUMNS.
FINAL: list[tuple[dict[str, Any], tuple[float | None, ...]]] = [
    (SMALL | {"seeds": [42]}, (256, 0.1386, 0.1415, None, 0.128, 0.226)),
    (SMALL, (256, 0.1386, 0.1415, None, 0.310, -0.091)),
    (SMALL | {"copy_examples": 50}, (256, 0.1386, 0.1415, None, 0.310, -0.091)),
    (SMALL | {"repeat_text": 50}, (256, None, 0.120, None, 0.338, -0.069)),
    (SMALL | {"context_length": 4}, (None, 0, None, None, None, None)),
    (LARGE, (424, 0.526, 0.529, 1.240, 0.685, 0.536)),
    (LARGE | {"embedding_size": 2, "hidden_units": 4}, (174, 0.526, 0.536, 0.872, 0.940, 0.917)),
    (LARGE | {"weight_decay": 0.001}, (424, 0.526, 0.542, 0.937, 0.832, 0.693)),
    (LARGE | {"weight_decay": 0.01}, (424, 0.526, 0.670, 0.724, 1.0, 1.0)),
]
#: What the text says of the run with seed 42 along the way, by quantity and step or word.
CLOSE_UP: dict[tuple[str, object], float] = {
    ("loss", 0): 6.41,
    ("loss", 100): 0.18,
    ("loss", 1000): 0.1415,
    ("on the → mat", 1000): 0.499,
    ("cat/dog", 0): -0.13,
    ("cat/dog", 1000): 0.13,
    ("mat/rug", 0): 0.35,
    ("mat/rug", 1000): 0.23,
    ("nearest", "cat"): 0.81,
    ("moved", "rug"): 0,
    ("gradient", "rug"): 0,
}


def published(run: TrainedExperiment) -> dict[Any, float | None]:
    """Return the published figures for a run that has exactly their settings, under any name."""
    for position, (settings, figures) in enumerate(FINAL):
        if Experiment(**settings) == run.settings:
            close_up: dict[Any, float] = CLOSE_UP if position == 0 else {}
            return dict(zip(COLUMNS, figures, strict=True)) | close_up
    return {}

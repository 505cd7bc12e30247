"""`embed`, `ask`, and `probe` by the paper's protocol."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field, PositiveFloat

from placeprobe.arrays import Floats
from placeprobe.asking.answers import best_answers, prompts_for
from placeprobe.config.catalogs import PROBES
from placeprobe.config.load import explained
from placeprobe.config.schema import PAPER_CONTEXTS, PAPER_LAYERS
from placeprobe.errors import CannotPredictWords, ConfigError, TableError, suggest
from placeprobe.files import PathLike
from placeprobe.models.fetch import fetch
from placeprobe.notebook.arguments import as_model, as_probe, check_vectors, clean_names
from placeprobe.places.dataset import Dataset
from placeprobe.places.table import check_places
from placeprobe.probing.fit import fit_block
from placeprobe.probing.probes.probe import Block
from placeprobe.probing.protocols import PAPER_CLASSIFIER, paper_tasks
from placeprobe.probing.splits import Split
from placeprobe.probing.tasks.borders import OrderedPairs
from placeprobe.settings import (
    Context,
    Controls,
    Device,
    Folds,
    Pooling,
    Section,
    Seed,
    Some,
    Template,
    Text,
    one_of,
)
from placeprobe.vectors.average import distinct
from placeprobe.vectors.model import Reading
from placeprobe.vectors.transformer import Transformer


class _Embedding(Section):
    contexts: Some[Context]
    layers: Some[int]
    pooling: Pooling
    device: Device


class _Asking(Section):
    template: Template
    answers: Annotated[dict[Text, Some[Text]], Field(min_length=1)]
    device: Device


class _Probing(Section):
    task: Annotated[str, one_of(paper_tasks())]
    probe: Annotated[str, one_of(PROBES)]
    controls: Controls
    seed: Seed
    folds: Folds | None
    population_unit: PositiveFloat


def embed(
    model: Any,
    names: Iterable[str],
    contexts: Sequence[str] = PAPER_CONTEXTS,
    layers: Sequence[int] = PAPER_LAYERS,
    pooling: str = "mean",
    device: str = "auto",
    tokenizer: Any = None,
    **entry: Any,
) -> Floats:
    """One float32 vector for each name [names, width], averaged over contexts and layers.

    Args:
        model: a name from the bundled catalogue, a Hugging Face id, a path, or a model in memory.
        names: a name that a static model lacks gets a row of NaN, with a warning.
        contexts: sentences that hold `{name}`.
        layers: the hidden states to average; 0 is the embedding layer.
        pooling: over the name's tokens: "mean", "first" or "last". Or the prompt's "end".
        device: "auto" takes a GPU if there is one; or "cpu", or "cuda".
        tokenizer: that of a model in memory, which runs where it is and is left as it was.
        entry: any keys of a `model_catalog` entry, such as `revision` or `lowercase`.
    """
    with explained():
        asked = _Embedding(contexts=contexts, layers=layers, pooling=pooling, device=device)  # type: ignore[arg-type]
    reading = Reading(asked.contexts, asked.layers, asked.pooling)
    return as_model(model, tokenizer, entry).embed(clean_names(names), reading, asked.device)


def ask(
    model: Any,
    template: str,
    names: Iterable[str],
    answers: Iterable[str] | Mapping[str, Sequence[str]],
    device: str = "auto",
    tokenizer: Any = None,
    **entry: Any,
) -> pd.DataFrame:
    """What a model says of each name: `name, answer, log_probability`.

    Args:
        model: a masked or causal model with its head, given as for `embed`.
        template: a statement, as in "{name} is a city in {answer}."
        names: each gets a row.
        answers: the candidates, or for each its forms in a sentence, of which the best counts.
        entry: any keys of a `model_catalog` entry, such as `chat_template`.
    """
    if not isinstance(answers, Mapping):
        answers = {answer: [answer] for answer in clean_names(answers, "answers")}
    with explained():
        asked = _Asking(template=template, answers=dict(answers), device=device)  # type: ignore[arg-type]
    cleaned, chosen = clean_names(names), as_model(model, tokenizer, entry)
    prompts = prompts_for(template, distinct(cleaned), asked.answers, {})
    if chosen.why_predicts_no_words or not isinstance(chosen.source, Transformer):
        raise CannotPredictWords(f"{chosen.why_predicts_no_words} Give a trained transformer.")
    with chosen.source.speaking(
        fetch(chosen.origin).path if chosen.origin else "", device
    ) as speaker:
        table = best_answers(speaker, prompts, asked.answers)
    return table.set_index("name").loc[cleaned].reset_index()


def probe(
    vectors: ArrayLike,
    places: pd.DataFrame,
    task: str = "gps",
    probe: Any = "lasso",
    controls: int = 10,
    seed: int = 0,
    folds: int | None = None,
    population_unit: float = 1,
    borders: PathLike | None = None,
    **entry: Any,
) -> pd.DataFrame:
    """Score vectors by the paper's protocol: `permutation, metric, value, n` for each fit.

    Permutation 0 is the real task, and the others are its controls.

    Args:
        vectors: [places, width]. Rows of NaN are left out.
        places: as `read_places` gives them.
        task: "gps", "population" or "borders".
        probe: "lasso", "mlp" or "ridge", for which borders takes the MLP; or any
            scikit-learn estimator.
        controls: how many fits to permuted targets.
        seed: draws the split, the controls and the initial weights.
        folds: cross-validate; None is one 80/20 split.
        population_unit: people per unit of the population's error.
        borders: a table of neighbours, if the places are not the countries.
        entry: any keys of the probe's `probe_catalog` entry, such as `max_epochs`.
    """
    with explained():
        asked = _Probing(
            task=task,
            probe=probe if isinstance(probe, str) else "lasso",
            controls=controls,
            seed=seed,
            folds=folds,
            population_unit=population_unit,
        )
        problem = paper_tasks(asked.population_unit)[task]
        if isinstance(problem, OrderedPairs):
            problem = OrderedPairs(uses_folds=True)
        if isinstance(probe, str):
            fitter = PROBES[PAPER_CLASSIFIER if problem.classifies else probe](**entry)
        elif entry:
            raise ConfigError(f"{next(iter(entry))}: set it on the estimator itself.")
        else:
            fitter = as_probe(probe, {task: problem})
    for name in fitter.named_tasks():
        if name not in paper_tasks():
            raise ConfigError(
                f"{probe}: the task {name!r} is unknown. {suggest(name, paper_tasks())}"
            )
    dataset = Dataset.of(check_places(places).table(), borders)
    if why := problem.lacks(dataset):
        raise TableError(f"The {task} task cannot run on this table: {why}.")
    problem = problem.suited_to(dataset.places)
    block = Block(asked.seed, range(asked.controls + 1), problem.classifies)
    matrix, split = check_vectors(vectors, len(places)), Split(folds=asked.folds)
    return fit_block(matrix, dataset, problem, split, fitter.for_task(task), block).scores

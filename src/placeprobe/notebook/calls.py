"""The library's functions `embed`, `ask` and `probe`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field

from placeprobe.arrays import Floats
from placeprobe.asking.answers import best_answers, prompts_for
from placeprobe.config.catalogs import PROBES
from placeprobe.config.load import explained, load_config
from placeprobe.config.schema import PAPER_CONTEXTS, PAPER_LAYERS
from placeprobe.errors import CannotPredictWords, ConfigError, TableError, suggest
from placeprobe.files import PathLike
from placeprobe.notebook.arguments import (
    as_model,
    as_probe,
    check_vectors,
    clean_names,
    with_contexts,
)
from placeprobe.places.dataset import Dataset, DatasetEntry
from placeprobe.places.table import check_places
from placeprobe.probing.fit import fit_block
from placeprobe.probing.probes.probe import Block
from placeprobe.probing.protocols import PAPER_CLASSIFIER, paper_tasks
from placeprobe.probing.splits import Split
from placeprobe.probing.tasks.pairs import OrderedPairs
from placeprobe.settings import Controls, Device, Section, Seed, Some, Template, Text, one_of
from placeprobe.vectors.average import distinct
from placeprobe.vectors.fetching import fetch_model
from placeprobe.vectors.transformer import Transformer


class _Asking(Section):
    """The arguments of `ask` that pydantic checks."""

    template: Template
    answers: Annotated[dict[Text, Some[Text]], Field(min_length=1)]
    device: Device


class _Probing(Section):
    """The arguments of `probe` that pydantic checks, apart from those of a `DatasetEntry`."""

    task: Annotated[str, one_of(paper_tasks())]
    probe: Annotated[str, one_of(PROBES)]
    controls: Controls
    seed: Seed


def embed(
    model: Any,
    names: Iterable[str],
    contexts: Sequence[str] | None = None,
    layers: Sequence[int] = PAPER_LAYERS,
    pooling: str = "mean",
    device: str = "auto",
    tokenizer: Any = None,
    **entry: Any,
) -> Floats:
    """Return a float32 vector for each name [names, width], averaged over contexts and layers.

    Args:
        model: a name from the bundled catalogue, a Hugging Face id, a path, or a model in memory.
            A SentenceTransformer, or a model with `kind="sentence"`, gives its own output.
        names: the places' names. One that a static model lacks gets a row of NaN, with a warning.
        contexts: sentences that hold `{name}`. By default, a transformer reads the paper's three,
            and a sentence embedder reads the name alone.
        layers: the hidden states to average; 0 is the embedding layer.
        pooling: "mean", "first" or "last" of the name's tokens, or "end" for the last token of the
            context.
        device: "cpu", "cuda", "mps", or "auto", which takes a GPU if there is one.
        tokenizer: needed only for a model of transformers in memory. Any model in memory runs on
            its own device, and is not changed.
        entry: any keys of a `model_catalog` entry, such as `revision` or `lowercase`.
    """
    arguments = {"layers": layers, "pooling": pooling, "device": device}
    arguments["contexts"] = PAPER_CONTEXTS if contexts is None else contexts
    config = load_config(local=False, arguments=arguments)
    cleaned = clean_names(names)
    chosen = with_contexts(as_model(model, tokenizer, entry), config, contexts)
    return chosen.embed(cleaned, config.reading(), config.device)


def ask(
    model: Any,
    template: str,
    names: Iterable[str],
    answers: Iterable[str] | Mapping[str, Sequence[str]],
    device: str = "auto",
    tokenizer: Any = None,
    **entry: Any,
) -> pd.DataFrame:
    """Ask a model to complete a statement about each name, by choosing among the answers.

    The result has a row for each name, with the columns `name, answer, log_probability`.

    Args:
        model: a masked or causal model with its head, given as for `embed`.
        template: a statement, as in "{name} is a city in {answer}."
        names: the places to ask about.
        answers: a list of candidates, or a mapping from each to the ways of writing it, as in
            {"US": ["the United States", "America"]}. The likeliest way counts.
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
    path = fetch_model(chosen.origin).path if chosen.origin else ""
    with chosen.source.load_scorer(path, device) as scorer:
        table = best_answers(scorer, prompts, asked.answers)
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
    """Fit a probe to the vectors, and score it by the paper's protocol.

    The result has the columns `permutation, metric, value, n`. Permutation 0 is the real task. The
    others are its controls, in which the targets are shuffled among the places.

    Args:
        vectors: an array [places, width]. Rows of NaN are left out.
        places: a table such as `read_places` returns.
        task: "gps", "population" or "borders".
        probe: "lasso", "mlp", "ridge" or any scikit-learn estimator. For the task "borders", all
            three names select the MLP.
        controls: the number of controls.
        seed: the random seed of the split, the controls and the initial weights.
        folds: the number of folds for cross-validation, or None for one 80/20 split.
        population_unit: the number of people that counts as 1, such as 1e6 for millions.
        borders: a table of neighbours, if the places are not the countries.
        entry: any keys of the probe's `probe_catalog` entry, such as `max_epochs`.
    """
    with explained():
        probe_name = probe if isinstance(probe, str) else "lasso"
        asked = _Probing(task=task, probe=probe_name, controls=controls, seed=seed)
        table_settings = DatasetEntry(folds=folds, population_unit=population_unit)
        tasks = paper_tasks(table_settings.population_unit)
        problem = OrderedPairs(uses_folds=True) if task == "borders" else tasks[task]
        if isinstance(probe, str):
            fitter = PROBES[PAPER_CLASSIFIER if problem.classifies else probe](**entry)
        elif entry:
            raise ConfigError(f"{next(iter(entry))}: set it on the estimator itself.")
        else:
            fitter = as_probe(probe, {task: problem})
    for name in fitter.named_tasks():
        if name not in tasks:
            raise ConfigError(f"{probe}: the task {name!r} is unknown. {suggest(name, tasks)}")
    dataset = Dataset.of(check_places(places).table(), borders)
    if why := problem.lacks(dataset):
        raise TableError(f"The {task} task cannot run on this table: {why}.")
    problem = problem.suited_to(dataset.places)
    block = Block(asked.seed, range(asked.controls + 1), problem.classifies)
    matrix, split = check_vectors(vectors, len(places)), Split(folds=table_settings.folds)
    return fit_block(matrix, dataset, problem, split, fitter.for_task(task), block).scores

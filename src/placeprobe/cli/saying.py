"""For `locate`: what a model says of one name, as it is and after an edit."""

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import pandas as pd

from placeprobe.arrays import Floats
from placeprobe.asking.answers import answers_by_form
from placeprobe.asking.questions import WORDINGS, Question
from placeprobe.asking.quiz import quiz
from placeprobe.config import Config
from placeprobe.errors import CannotPredictWords, ConfigError, ModelError
from placeprobe.models.fetch import fetch
from placeprobe.models.prompts import Prompt
from placeprobe.places import gazetteer
from placeprobe.studies.steer.grid import SteerGrid
from placeprobe.studies.steer.settings import DEPTHS
from placeprobe.studies.steer.steps.edits import position_map
from placeprobe.studies.steer.steps.recipes import resolve_layer
from placeprobe.text import bare
from placeprobe.vectors.model import Model
from placeprobe.vectors.transformer import Transformer
from placeprobe.workflow.launch import made
from placeprobe.workflow.stages import Stages


@dataclass(frozen=True)
class Move:
    to: str
    layer: int | None
    strength: float

    def require_possible(self, model: Model, goals: pd.DataFrame, states: int | None) -> None:
        if model.why_predicts_no_words:
            raise CannotPredictWords(
                f"--move-to: {model.why_predicts_no_words} Give a trained transformer."
            )
        if states and self.layer is not None:
            resolve_layer(self.layer, states - 1, model.name, "--layer")
        if goals.empty:
            raise ConfigError(f"--move-to: no place is called {self.to!r}. Give a city or country.")
        if not np.isfinite(self.strength):
            raise ConfigError("--strength: give a number, such as 2.")


def said(config: Config, name: str) -> list[str]:
    """A country is asked its continent, and any other name its country."""
    model, countries = config.model(config.models[0]), gazetteer.countries()
    if model.why_predicts_no_words or not (model.origin and isinstance(model.source, Transformer)):
        return []
    is_country = bare(name) in set(countries["name"].map(bare))
    question = "continent" if is_country else "country"
    asked, template = quiz(question, Question(), countries), WORDINGS[question][0]
    subject = dict(zip(countries["name"], asked.names(template), strict=True)).get(name, name)
    prompt = Prompt(template, subject, list(answers_by_form(asked.forms)))
    try:
        piece = Stages(config).fetch(model)
        stored = piece.reading(model.source) if piece and piece.is_whole() else None
        reading = stored or nullcontext((model.source, fetch(model.origin).path))
        with reading as (source, path), source.speaking(path, config.device) as speaker:
            (reply,) = speaker.reply([prompt])
    except ModelError as error:  # The position stands without it.
        return [f"It cannot be asked: {error}"]
    return [f"{model.label} says: {prompt.filled(reply.answer)}"]


def moved(config: Config, name: str, move: Move, journey: Floats) -> list[str]:
    """The edit `map` of the steering study, fitted without this name."""
    from placeprobe.studies.steer.steps.hooks import steered

    model, steer = config.model(config.models[0]), config.steer
    settings = steer.model_copy(update={"models": [model.name], "layers": None})
    config = config.model_copy(update={"steer": settings})
    grid = SteerGrid(Stages(config))
    states = grid.states(model.name)
    record = made(config, states, f"Reading the states of {steer.dataset}").record()
    if "why" in record:
        raise CannotPredictWords(f"--move-to: {record['why']}")
    asked = DEPTHS[1] if move.layer is None else move.layer
    layer = resolve_layer(asked, record["layers"], model.name, "--layer")
    vectors, points = states.at_layer(layer, steer.seed).training
    others = [bare(each) != bare(name) for each in states.names[len(states.goals) :]]
    shift = journey @ position_map(vectors[others], points[others])
    prompt = Prompt(states.template, name, list(answers_by_form(grid.quiz.forms)))
    with states.language_model.speaking() as speaker:
        (before,) = speaker.reply([prompt])
        (after,) = steered(speaker, [prompt], layer, lambda place, state: shift, move.strength)
    edit = f"Moved to {move.to} (layer {layer}, strength {move.strength:g})"
    return [
        f"{model.label} says: {prompt.filled(before.answer)}",
        f"{edit}: {prompt.filled(after.answer)}",
    ]

"""The axes of steering."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from placeprobe.asking.questions import Question
from placeprobe.asking.quiz import Quiz, lacks, quiz
from placeprobe.errors import ConfigError, suggest
from placeprobe.places.sphere import distance_km, points_of
from placeprobe.probing.chance import stream
from placeprobe.probing.splits import FEWEST, TEST_SHARE
from placeprobe.scoring.study import PlaceSet
from placeprobe.studies.steer.settings import COUNTRY, DEPTHS, SteerSettings
from placeprobe.studies.steer.steps.recipes import States, Steering, resolve_layer
from placeprobe.workflow.asking import SpeakerGrid, Speakers


@dataclass(frozen=True)
class PlacesAndGoals:
    places: list[int]  # rows of the table: those that are tested, then the training places
    goals: list[int]  # for each tested place, the position of its goal among those


@dataclass(frozen=True)
class Steered:
    model: str
    piece: Steering


@dataclass(frozen=True)
class Steer:
    speakers: Speakers
    dataset: PlaceSet
    settings: SteerSettings
    question: Question
    places_and_goals: PlacesAndGoals
    plain: list[Steered]
    edited: list[Steered]
    bootstrap: int


class SteerGrid(SpeakerGrid):
    name, traces = "steer", [States.folder]
    is_on_page = True
    public = ["steer.md", "steer/scores.csv", "steer/answers.csv", "steer/figures"]

    @property
    def named(self) -> list[str]:
        return self.config.steer.models

    @property
    def datasets(self) -> list[str]:
        return self.known([self.config.steer.dataset], "steer.dataset")

    @property
    def layers(self) -> list[int] | list[float]:
        return self.config.steer.layers or DEPTHS

    @property
    def edits(self) -> list[str]:
        """`map` adds its control. `none` is always shown, so it is listed only when alone."""
        edits = [edit for edit in self.config.steer.edits if edit != "none"] or ["none"]
        return [*edits, "permuted"] if "map" in edits else edits

    def strengths(self, edit: str) -> list[float]:
        """Erasing more than once would put the position back, mirrored."""
        most = {"none": 0, "erase": 1}.get(edit, np.inf)
        return sorted({float(min(each, most)) for each in self.config.steer.strengths})

    @cached_property
    def quiz(self) -> Quiz:
        ask, steer = self.config.ask, self.config.steer
        if steer.question not in ask.known:
            advice = suggest(steer.question, ask.known)
            raise ConfigError(f"steer.question: {steer.question!r} is unknown. {advice}")
        dataset = self.stages.dataset(self.datasets[0])
        asked = (
            steer.question,
            ask.question(steer.question),
            dataset.places,
        )
        if why := lacks(*asked):
            column = ask.question(steer.question).column
            advice = (
                f" {suggest(column, dataset.available)}"
                if column and column not in dataset.places
                else ""
            )
            raise ConfigError(
                f"steer: the question {steer.question} does not suit {steer.dataset}, as {why}. "
                f"Set another `steer.dataset` or `steer.question`.{advice}"
            )
        return quiz(*asked)

    @cached_property
    def template(self) -> str:
        ask, steer = self.config.ask, self.config.steer
        is_usual = steer.question == "country" and not ask.question("country").templates
        template = steer.template or (COUNTRY if is_usual else ask.templates(steer.question)[0])
        if template.index("{name}") > template.index("{answer}"):
            raise ConfigError(f"steer: {template!r} has the answer first. Set a `steer.template`.")
        return template

    @cached_property
    def places_and_goals(self) -> PlacesAndGoals:
        """A fifth of the names is held out. Of each side, the largest places are taken."""
        steer, places = self.config.steer, self.quiz.places.loc[self.quiz.truths.index]
        if "population" in places:
            places = places.sort_values("population", ascending=False, kind="stable")
        else:
            places = places.iloc[stream("steering order", steer.seed).permutation(len(places))]
        rows = places.drop_duplicates("name").index
        is_held = stream("steering", steer.seed).permutation(len(rows)) < TEST_SHARE * len(rows)
        tested, training = rows[is_held][: steer.tested], rows[~is_held][: steer.training]
        if len(tested) < FEWEST:
            raise ConfigError(
                f"steer.dataset: {steer.dataset} has too few names. Give {5 * FEWEST}."
            )
        goals, points = [], points_of(places.loc[training])
        for row in tested:
            km = distance_km(points, points_of(places.loc[row]))
            if km.max() < steer.far_km:
                raise ConfigError(
                    f"steer.far_km: no training place is {steer.far_km:,g} km from "
                    f"{places['name'][row]}. The farthest is {km.max():,.1f} km away. Lower it."
                )
            chosen = stream("goal", steer.seed, row).choice(np.flatnonzero(km >= steer.far_km))
            goals.append(len(tested) + int(chosen))
        return PlacesAndGoals([*tested.tolist(), *training.tolist()], goals)

    @cached_property
    def forms(self) -> dict[str, list[str]]:
        """Of the candidates: the answers that are right for some tested place or goal."""
        rows, goals = self.places_and_goals.places, self.places_and_goals.goals
        ends = [*rows[: len(goals)], *(rows[goal] for goal in goals)]
        right = set(self.quiz.truths[ends].explode())
        if len(right) < 2:
            raise ConfigError(
                f"steer: all the tested places and goals have the answer {right.pop()!r}. "
                "Set another `steer.question`."
            )
        return {answer: own for answer, own in self.quiz.forms.items() if answer in right}

    @cache
    def states(self, model: str) -> States:
        language_model = self.language_model(model, chat_template=False)
        rows = self.places_and_goals.places
        if count := language_model.weights.known_layers():
            for layer in self.layers:
                resolve_layer(layer, count - 1, model)
        places, stem = self.quiz.places.loc[rows], self.stages.plain(self.config.steer.dataset).name
        names = self.quiz.names(self.template)[rows].tolist()
        barred = self.quiz.barred(self.template)
        positions = (places["latitude"].tolist(), places["longitude"].tolist())
        return States(
            language_model,
            stem,
            self.template,
            self.forms,
            barred,
            names,
            *positions,
            self.places_and_goals.goals,
        )

    def steered(
        self, model: str, layer: float = 0, edit: str = "none", strength: float = 0
    ) -> Steered:
        steer = self.config.steer
        piece = Steering(self.states(model), steer.unrelated, edit, layer, strength, steer.seed)
        return Steered(model, piece)

    def study(self, plain: list[Steered], edited: list[Steered]) -> Steer:
        config = self.config
        dataset, question = (
            self.stages.places(config.steer.dataset),
            config.ask.question(config.steer.question),
        )
        settings = (dataset, config.steer, question, self.places_and_goals)
        return Steer(self.speakers(), *settings, plain, edited, config.strict.bootstrap)

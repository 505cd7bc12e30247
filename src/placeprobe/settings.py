"""The building blocks of settings."""

from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from placeprobe.errors import suggest

T = TypeVar("T")


class KeyProblem(ValueError):
    """Raised by a section about one of its keys, so that the message can give that key's line."""

    def __init__(self, message: str, *keys: str) -> None:
        super().__init__(message)
        self.keys = keys


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in values if isinstance(values, dict) else ():
            if key not in known:
                raise KeyProblem(f"unknown key. {suggest(key, known)}", str(key))
        return values


class Part(Section):
    """A source of vectors, a task or a probe. Its fields are its settings.

    A field marked `exclude` cannot change a result, so it is no part of a piece's path.
    """

    #: Its name in paths. The default is the name of the class.
    kind: ClassVar[str]
    #: Raised whenever the same settings come to give other numbers.
    version: ClassVar[int] = 1

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if "kind" not in vars(cls):
            cls.kind = cls.__name__.lower()

    @model_validator(mode="before")
    @classmethod
    def _may_state_its_kind(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("kind") == cls.kind:
            return {key: value for key, value in values.items() if key != "kind"}
        return values


def require_known(names: Iterable[str], known: list[str], *keys: str) -> None:
    for name in names:
        if name not in known:
            raise KeyProblem(f"{name!r} is unknown. {suggest(name, known)}", *keys)


def one_of(choices: Iterable[str]) -> BeforeValidator:
    options = list(choices)

    def check(value: object) -> object:
        require_known([str(value)], options)
        return value

    return BeforeValidator(check)


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


def _distinct(values: list[T]) -> list[T]:
    for position, value in enumerate(values):
        if value in values[:position]:
            raise ValueError(f"{value!r} is listed twice. Remove one.")
    return values


def _is_not_cls(pooling: object) -> object:
    if str(pooling).lower().strip("[]") == "cls":
        raise ValueError(
            "placeprobe does not read the [CLS] token. Choose mean, first or last to pool the "
            "name's own tokens, or end for the last token of the context."
        )
    return pooling


def _has_one_name(context: str) -> str:
    if context.count("{name}") != 1:
        raise ValueError(f"{context!r} must hold {{name}} once, as in 'He lives in {{name}}'.")
    return context


def _has_name_and_answer(template: str) -> str:
    if template.count("{name}") != 1 or template.count("{answer}") != 1:
        raise ValueError(
            f"{template!r} must hold {{name}} and {{answer}} once each, as in "
            "'{name} is a city in {answer}.'"
        )
    return template


#: A list with no repeats. A single value stands for a list of one.
Choices = Annotated[list[T], BeforeValidator(_listed), AfterValidator(_distinct)]
Some = Annotated[Choices[T], Field(min_length=1)]
Text = Annotated[str, Field(min_length=1)]
Context = Annotated[str, AfterValidator(_has_one_name)]
Template = Annotated[str, AfterValidator(_has_name_and_answer)]
Pooling = Annotated[str, one_of(["mean", "first", "last", "end"]), BeforeValidator(_is_not_cls)]
Device = Annotated[str, one_of(["auto", "cpu", "cuda", "mps"])]
Products = Annotated[str, one_of(["float32", "bfloat16"])]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Folds = Annotated[int, Field(ge=2)]
Controls = Annotated[int, Field(ge=0, le=10_000)]

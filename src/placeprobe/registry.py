"""Registries hold "module:Class" strings, so that a job imports only what it uses."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any


def load(entry: str) -> Any:
    module, name = entry.split(":")
    return getattr(import_module(module), name)


def build(recipe: Mapping[str, Any]) -> Any:
    """An instance of `recipe["class"]`, with the other keys as its arguments."""
    return load(recipe["class"])(**{key: value for key, value in recipe.items() if key != "class"})

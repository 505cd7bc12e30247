"""Add a section for each study's settings to the schema of the config."""

import pkgutil
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from pydantic import create_model

from placeprobe.config.schema import Config
from placeprobe.errors import ConfigError
from placeprobe.files import PACKAGE


@cache
def config_class(outside: tuple[str, ...] = ()) -> type[Config]:
    """Return `Config` with a section for each study that has settings.

    The study in the package `steer` defines `SteerSettings` in steer/settings.py, and its keys
    stand under `steer` in the config. `outside` names the packages of the studies that placeprobe
    does not ship.
    """
    bundled = pkgutil.iter_modules([str(PACKAGE / "studies")], "placeprobe.studies.")
    sections: dict[str, Any] = {}
    for package in [*(each.name for each in bundled), *outside]:
        if find_spec(f"{package}.settings"):
            name = package.rpartition(".")[2]
            if package in outside and (name in Config.model_fields or name in sections):
                raise ConfigError(f"{package}: the config has a key {name}. Rename the package.")
            settings = getattr(import_module(f"{package}.settings"), f"{name.title()}Settings")
            sections[name] = (settings, settings())
    return create_model("Config", __base__=Config, **sections)

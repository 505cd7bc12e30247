"""Calling the bundled workflow, and reading a config as it would."""

import argparse
import re
import sys
from pathlib import Path

import yaml

from placeprobe.config import Config, load_config
from placeprobe.errors import ConfigError, suggest
from placeprobe.files import HOME

SETS_CORES = re.compile(r"-[a-z]*[jc](\d+|all|unlimited)?|--(jobs|cores|(workflow-)?profile)(=.*)?")


def preset_file(name: str) -> Path:
    presets = {path.stem: path for path in sorted((HOME / "workflow" / "presets").glob("*.yaml"))}
    if name not in presets:
        raise ConfigError(f"--preset: {name!r} is unknown. {suggest(name, presets)}")
    return presets[name]


def snakemake_command(arguments: list[str], preset: str | None = None) -> list[str]:
    """Use every core unless told otherwise, and lay the user's config files over the preset."""
    arguments = [
        part
        for a in arguments
        for part in (a.split("=", 1) if a.startswith("--configfile") else [a])
    ]
    if preset:
        flags = [i for i, argument in enumerate(arguments) if argument.startswith("--configfile")]
        if flags:
            arguments.insert(flags[-1] + 1, str(preset_file(preset)))
        else:
            arguments.insert(0, f"--configfile={preset_file(preset)}")
    cores = [] if any(map(SETS_CORES.fullmatch, arguments)) else ["--cores=all"]
    return [sys.executable, "-m", "snakemake", "-s", str(HOME / "Snakefile"), *cores, *arguments]


def config_of(options: argparse.Namespace) -> Config:
    overrides = {}
    for entry in options.config:
        key, _, value = entry.partition("=")
        try:
            overrides[key] = yaml.load(value, yaml.BaseLoader)
        except yaml.YAMLError:
            raise ConfigError(f"--config: {entry!r} is not KEY=YAML. Check its quotes.") from None
    presets = [preset_file(options.preset)] if options.preset else []
    return load_config([*presets, *options.configfile], overrides)

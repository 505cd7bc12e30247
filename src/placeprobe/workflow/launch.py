"""Calling the bundled workflow, and reading a config as it would."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import yaml

from placeprobe.config.load import load_config, require_readable
from placeprobe.errors import ConfigError, ModelError, suggest
from placeprobe.files import HOME, SNAKEFILE

if TYPE_CHECKING:
    from placeprobe.config import Config
    from placeprobe.pieces.recipe import Recipe
    from placeprobe.workflow.plan import Plan

R = TypeVar("R", bound="Recipe")

#: The keys that say which of a model's pieces is meant.
PIECE_KEYS = {"models", "datasets", "tasks", "contexts", "layers", "pooling", "device", "products"}
PIECE_KEYS |= {"names_per_job", "model_catalog", "dataset_catalog", "ask", "steer"}
IS_LOUD = re.compile(
    r"--(verbose|dry-?run|quiet.*|debug|printshellcmds)|-[a-zA-Z]*[nqp][a-zA-Z]*\d*"
)
CONFIG_FILES, SETTINGS = re.compile("--configf[iles]*"), re.compile("--config|-C")
SETS_CORES = re.compile(r"-[a-z]*[jc](\d+|all|unlimited)?|--(jobs|cores|(workflow-)?profile)(=.*)?")


def preset_file(name: str) -> Path:
    presets = {path.stem: path for path in sorted((HOME / "workflow" / "presets").glob("*.yaml"))}
    if name not in presets:
        raise ConfigError(f"--preset: {name!r} is unknown. {suggest(name, presets)}")
    return presets[name]


def run_workflow(arguments: list[str], preset: str | None = None) -> NoReturn:
    """Behind one display, unless the arguments ask for Snakemake's own output."""
    is_loud = any(map(IS_LOUD.fullmatch, arguments))
    if "--verbose" in arguments:  # A second one is Snakemake's own, for debugging it.
        arguments.remove("--verbose")
    command = snakemake_command(arguments, preset)
    if is_loud:
        os.execv(sys.executable, command)
    from placeprobe.cli.console import run_quietly

    raise SystemExit(run_quietly(command[command.index("-s") :]))


def snakemake_command(arguments: list[str], preset: str | None = None) -> list[str]:
    """Use every core unless told otherwise, and lay the user's config files over the preset."""
    end = arguments.index("--") if "--" in arguments else len(arguments)  # Targets follow that.
    arguments, targets = arguments[:end], arguments[end:]
    arguments = [re.sub(r"^-C(?=\w)", "--config=", argument) for argument in arguments]
    arguments, files = _take_option(arguments, CONFIG_FILES)
    arguments, settings = _take_option(arguments, SETTINGS)
    for file in files:
        require_readable(Path(file))
    if preset:
        files.insert(0, str(preset_file(preset)))
    if files:
        arguments += ["--configfile", *files]
    if settings:
        arguments += ["--config", *settings]
    cores = [] if any(map(SETS_CORES.fullmatch, arguments)) else ["--cores=all"]
    return [sys.executable, "-m", "snakemake", "-s", str(SNAKEFILE), *cores, *arguments, *targets]


def _take_option(arguments: list[str], names: re.Pattern[str]) -> tuple[list[str], list[str]]:
    """The other arguments, and all the option's values. Snakemake would keep only its last use."""
    others, values, is_inside = [], [], False
    for argument in arguments:
        name, has_value, value = argument.partition("=")
        if names.fullmatch(name):
            is_inside = not has_value
            values += [value] if has_value else []
        elif is_inside and not argument.startswith("-"):
            values.append(argument)
        else:
            is_inside = False
            others.append(argument)
    return others, values


def split_positionals(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The words that belong to none of Snakemake's options, and the options with their values."""
    from snakemake.cli import get_argument_parser

    def refuse(message: str) -> NoReturn:
        raise ConfigError(f"{message}. If that is a model, put the models before the options.")

    parser = get_argument_parser()
    parser.error = refuse  # Its own would print all of Snakemake's usage.
    known, unknown = parser.parse_known_args(arguments)
    words = [*known.targets, *(word for word in unknown if not word.startswith("-"))]
    options = [argument for argument in arguments if argument != "--"]
    for word in words:  # If it stands twice, the one after an option is that option's value.
        positions = [i for i, each in enumerate(options) if each == word]
        del options[min(positions, key=lambda i: i > 0 and options[i - 1].startswith("-"))]
    return words, options


def config_layers(options: argparse.Namespace) -> tuple[list[Path], dict[str, Any]]:
    """The files and the overrides that a command was given."""
    overrides = {}
    for entry in options.config:
        key, _, value = entry.partition("=")
        try:
            overrides[key] = yaml.load(value, yaml.BaseLoader)
        except yaml.YAMLError:
            raise ConfigError(f"--config: {entry!r} is not KEY=YAML. Check its quotes.") from None
    presets = [preset_file(options.preset)] if options.preset else []
    return [*presets, *map(Path, options.configfile)], overrides


@dataclass(frozen=True)
class DryRun:
    plan: "Plan"
    jobs: list[tuple[str, "Recipe | None"]]  # each one's rule, and its recipe if it makes a piece


def dry_run(targets: list[str], files: list[Path], overrides: dict[str, Any]) -> DryRun:
    """Ask Snakemake what it would run."""
    from snakemake import api
    from snakemake.exceptions import MissingRuleException
    from snakemake.settings.enums import Quietness, RerunTrigger

    for file in files:
        require_readable(file)
    with warnings.catch_warnings(action="ignore"):
        load_config(files, overrides)  # Snakemake would report a bad file less clearly.
    quiet = api.OutputSettings(quiet={Quietness.ALL}, enable_file_logging=False)
    wanted = api.DAGSettings(
        targets=set(targets), rerun_triggers={RerunTrigger.MTIME}, force_incomplete=True
    )
    with api.SnakemakeApi(quiet) as snakemake:
        settings = api.ConfigSettings(overrides, files)
        loaded = snakemake.workflow(api.ResourceSettings(cores=1), settings, snakefile=SNAKEFILE)
        workflow = loaded._workflow
        try:
            loaded.dag(wanted).execute_workflow(executor="dryrun")
        except MissingRuleException:
            known = [
                str(f) for rule in workflow.rules if not rule.wildcard_names for f in rule.output
            ]
            target = next((target for target in targets if target not in known), targets[0])
            raise ConfigError(f"{target!r} is not a target. {suggest(target, known)}") from None
        plan, jobs = workflow.globals["plan"], workflow.dag.needrun_jobs(exclude_finished=False)
        return DryRun(
            plan, [(j.rule.name, plan.recipes.get(j.wildcards.get("digest"))) for j in jobs]
        )


def made(config: "Config", piece: R, doing: str) -> R:
    """If it is missing, the workflow makes and keeps it."""
    from placeprobe.workflow.migrate import OldPieces

    OldPieces().carry_over([piece])
    if not piece.is_whole():
        print(f"{doing}, once.", file=sys.stderr)
        with tempfile.NamedTemporaryFile("w", suffix=".json", encoding="utf-8") as file:
            file.write(config.model_dump_json(include=PIECE_KEYS))
            file.flush()
            target = [piece.path(), "--force", "--quiet=all", "--configfile", file.name]
            target += ["--config", "trust=true"]  # This config has passed the check already.
            if subprocess.run(snakemake_command(target), stdout=sys.stderr, check=False).returncode:
                raise ModelError(f"{config.models[0]} could not be run, for the reason above.")
    return piece

"""Call the bundled workflow with the config options that a command was given."""

import argparse
import re
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from placeprobe.config.load import load_config, require_readable
from placeprobe.errors import ConfigError, suggest
from placeprobe.files import HOME, SNAKEFILE
from placeprobe.pieces.recipe import Recipe
from placeprobe.workflow import snakemake_internals as internals
from placeprobe.workflow.plan import Plan

#: The command that starts Snakemake with this interpreter.
SNAKEMAKE = [sys.executable, "-m", "snakemake"]
#: Snakemake's options that set the number of cores, directly or through a profile.
SETS_CORES = re.compile(r"-[a-z]*[jc](\d+|all|unlimited)?|--(jobs|cores|(workflow-)?profile)(=.*)?")
#: Snakemake's default scheduler starts an ILP solver, which does not run on Apple Silicon.
GREEDY = "--scheduler=greedy"


def preset_file(name: str) -> Path:
    """Find the config file of a bundled preset."""
    presets = {path.stem: path for path in sorted((HOME / "workflow" / "presets").glob("*.yaml"))}
    if name not in presets:
        raise ConfigError(f"--preset: there is no preset {name!r}. {suggest(name, presets)}")
    return presets[name]


def config_layers(options: argparse.Namespace) -> tuple[list[Path], dict[str, Any]]:
    """Turn --preset, --configfile and --config into config files and the values that override them.

    The preset is the first file, so that the user's own files override it.
    """
    overrides = {}
    for entry in options.config:
        key, _, value = entry.partition("=")
        try:
            overrides[key] = yaml.load(value, yaml.BaseLoader)
        except yaml.YAMLError:
            raise ConfigError(
                f"--config: the value in {entry!r} is not valid YAML. Check its quotes and "
                "brackets, as in --config 'models=[bert, gpt2]'."
            ) from None
    presets = [preset_file(options.preset)] if options.preset else []
    return [*presets, *map(Path, options.configfile)], overrides


def snakemake_arguments(
    arguments: list[str], configfile: Sequence[Path | str], config: Sequence[str]
) -> list[str]:
    """Add the bundled Snakefile and the config options.

    Every core and the greedy scheduler are used, unless `arguments` say otherwise.
    """
    added = [] if any(map(SETS_CORES.fullmatch, arguments)) else ["--cores=all"]
    for file in configfile:
        require_readable(Path(file))
    if configfile:
        added += ["--configfile", *map(str, configfile)]
    if config:
        added += ["--config", *config]
    # -s ends the list of values before it, which would otherwise take in the targets.
    return [*added, "-s", str(SNAKEFILE), GREEDY, *arguments]  # The last --scheduler wins.


@dataclass(frozen=True)
class DryRun:
    """What a run would do: its plan, and each job's rule with its recipe if it makes a piece."""

    plan: Plan
    jobs: list[tuple[str, Recipe | None]]


def dry_run(targets: list[str], files: list[Path], overrides: dict[str, Any]) -> DryRun:
    """Ask Snakemake which jobs it would run for the targets, without running any."""
    from snakemake import api
    from snakemake.exceptions import MissingRuleException
    from snakemake.settings.enums import Quietness, RerunTrigger

    for file in files:
        require_readable(file)
    with warnings.catch_warnings(action="ignore"):
        load_config(files, overrides)  # Snakemake would report a bad file less clearly.
    quiet = api.OutputSettings(quiet={Quietness.ALL}, enable_file_logging=False)
    triggers = {RerunTrigger.MTIME}
    wanted = api.DAGSettings(targets=set(targets), rerun_triggers=triggers, force_incomplete=True)
    with api.SnakemakeApi(quiet) as snakemake:
        settings = api.ConfigSettings(overrides, files)
        loaded = snakemake.workflow(api.ResourceSettings(cores=1), settings, snakefile=SNAKEFILE)
        workflow = internals.workflow_of(loaded)
        try:
            loaded.dag(wanted).execute_workflow(executor="dryrun")
        except MissingRuleException:
            known = internals.fixed_outputs(workflow)
            target = next((target for target in targets if target not in known), targets[0])
            raise ConfigError(f"{target!r} is not a target. {suggest(target, known)}") from None
        plan, jobs = workflow.globals["plan"], internals.jobs_to_run(workflow, with_finished=True)
        return DryRun(plan, [(job.rule, plan.recipes.get(job.digest)) for job in jobs])

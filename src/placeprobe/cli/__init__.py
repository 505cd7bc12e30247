"""The `placeprobe` command."""

import argparse
import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from placeprobe import __version__
from placeprobe.errors import ConfigError, plain_messages

MODEL_HELP = "A MODEL is a name in the config, a hub id, NAME@REVISION, a path or a .bench file."


def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    options, others = parser.parse_known_args(arguments)
    if others and options.command not in ("run", "bench"):
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    with plain_messages():
        options.action(options, others)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="placeprobe", description="Measure what a language model knows about geography."
    )
    parser.add_argument("--version", action="version", version=f"placeprobe {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    init, run, check, bench, locate = (
        commands.add_parser(
            name, help=action.__doc__, description=action.__doc__, allow_abbrev=False
        )
        for name, action in ACTIONS.items()
    )
    for command, action in zip((init, run, check, bench, locate), ACTIONS.values(), strict=True):
        command.set_defaults(action=action)
    for command in (run, check, locate):
        command.add_argument("--preset", help="settings laid over config.yaml, such as quick")
    for command in (check, bench, locate):
        listed: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
        command.add_argument("--configfile", "--configfiles", metavar="FILE", **listed)
        command.add_argument("--config", "-C", metavar="KEY=VALUE", **listed)
    run.usage = "placeprobe run [--preset PRESET] [--verbose] [snakemake arguments and targets]"
    bench.usage = "placeprobe bench [MODEL ...] [--verbose] [snakemake arguments]"
    bench.set_defaults(preset=None)
    for command in (run, bench):
        command.epilog = "--verbose prints as Snakemake does, in place of one line of progress."
    bench.description = f"{bench.description} {MODEL_HELP}"
    check.add_argument("targets", nargs="*", help="as for run")
    locate.add_argument("name", help="any name, such as Rome")
    locate.add_argument("--model", default="bert", help="as in `models` (default: bert)")
    locate.add_argument(
        "--dataset", help="the places that the probe learns from (default: the first)"
    )
    locate.add_argument("--move-to", metavar="PLACE", help="edit the name's states, and ask again")
    locate.add_argument("--layer", type=int, help="of that edit (default: a middle one)")
    locate.add_argument("--strength", type=float, help="of that edit (default: 2)")
    return parser


def _init(options: argparse.Namespace, others: list[str]) -> None:
    """Write a commented config.yaml in this directory."""
    from placeprobe.files import HOME, write_text

    if Path("config.yaml").exists():
        raise ConfigError(
            "config.yaml is already here, and was left as it is. Move it to start anew."
        )
    write_text("config.yaml", (HOME / "config.yaml").read_text(encoding="utf-8"))
    print(
        "Wrote config.yaml. Edit it, see the cost with `placeprobe check`, then `placeprobe run`."
    )


def _run(options: argparse.Namespace, others: list[str]) -> None:
    """Build the given targets, or else the config's (results/tables.md), with Snakemake."""
    from placeprobe.workflow.launch import run_workflow

    run_workflow(others, options.preset)


def _bench(options: argparse.Namespace, others: list[str]) -> None:
    """Rank models among the references that ship with placeprobe, in results/bench.md."""
    from placeprobe.config import load_config
    from placeprobe.workflow.launch import config_layers, run_workflow, split_positionals

    files, overrides = config_layers(options)
    with warnings.catch_warnings(action="ignore"):  # The run gives them.
        settings = load_config(files, overrides).bench
    named, others = split_positionals(others)
    models = list(dict.fromkeys([*settings.models, *named]))
    chosen = json.dumps(settings.model_dump() | {"models": models}, ensure_ascii=False)
    layers = ["--configfile", *options.configfile] if files else []
    config = ["--config", *options.config, f"bench={chosen}"]
    run_workflow(["results/bench.md", *others, *layers, *config])


def _check(options: argparse.Namespace, others: list[str]) -> None:
    """Validate the config and its files, and say what a run would compute, download and store."""
    from placeprobe.cli.check import check
    from placeprobe.workflow.launch import config_layers, dry_run

    print("\n".join(check(dry_run(options.targets, *config_layers(options)))))


def _locate(options: argparse.Namespace, others: list[str]) -> None:
    """Say where a model puts a name, by a probe that did not see it, and what it says of it."""
    from placeprobe.cli.locate import locate
    from placeprobe.cli.saying import Move
    from placeprobe.config import load_config
    from placeprobe.workflow.launch import config_layers

    config = load_config(*config_layers(options))
    move = None
    if options.move_to is not None:
        move = Move(
            options.move_to, options.layer, 2 if options.strength is None else options.strength
        )
    elif (options.layer, options.strength) != (None, None):
        raise ConfigError("--layer and --strength belong to an edit. Add --move-to, or drop them.")
    print("\n".join(locate(config, options.name, options.model, options.dataset, move)))


ACTIONS = {"init": _init, "run": _run, "check": _check, "bench": _bench, "locate": _locate}

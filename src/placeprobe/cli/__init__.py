"""The `placeprobe` command: `init`, `run`, `check`, and the commands that the studies add.

A command is a function that takes the parsed options. Its name and docstring appear in `--help`.
A study adds one with a module `studies/NAME/command.py` that defines the function as `COMMAND`, and
a function `add_arguments(parser)`. Every such module is imported for `--help`, so it must import
anything slow inside its functions.

A command that runs the workflow sets a default for `snakemake_arguments` on its parser. It then
finds there whatever its parser did not recognize, and returns the arguments for Snakemake.
"""

import argparse
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from placeprobe import __version__
from placeprobe.errors import ConfigError, plain_messages


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command that the arguments name. They default to those of this process."""
    options = parse_arguments(arguments)
    with plain_messages():
        if (snakemake_arguments := options.action(options)) is not None:
            from placeprobe.cli.console import run_workflow

            raise SystemExit(run_workflow(snakemake_arguments, options))


def parse_arguments(arguments: Sequence[str] | None) -> argparse.Namespace:
    """Parse a command line. The function of the chosen command is in the result's `action`."""
    parser = argparse.ArgumentParser(
        prog="placeprobe", description="Measure what a language model knows about geography."
    )
    parser.add_argument("--version", action="version", version=f"placeprobe {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def add_command(name: str, action: Callable[..., Any]) -> argparse.ArgumentParser:
        text = action.__doc__
        command = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        command.set_defaults(action=action)
        if action is not _init:
            _add_config_options(command)
        return command

    add_command("init", _init)
    run = add_command("run", _run)
    run.set_defaults(snakemake_arguments=[])
    run.usage = "placeprobe run [TARGET ...] [--preset PRESET] [--verbose] [Snakemake's options]"
    run.epilog = "With --verbose, Snakemake's own output is shown in place of the progress line."
    check = add_command("check", _check)
    check.add_argument("targets", nargs="*", help="files to build (default: the config's targets)")
    for path in sorted(Path(__file__).parents[1].glob("studies/*/command.py")):
        module = import_module(f"placeprobe.studies.{path.parent.name}.command")
        module.add_arguments(add_command(module.COMMAND.__name__, module.COMMAND))

    options, unrecognized = parser.parse_known_args(arguments)
    if unrecognized and "snakemake_arguments" not in options:
        parser.error(f"unrecognized arguments: {' '.join(unrecognized)}")
    options.snakemake_arguments = unrecognized
    return options


def _add_config_options(command: argparse.ArgumentParser) -> None:
    """Add the options that change the config. Unlike Snakemake's, they can be repeated."""
    add = command.add_argument
    repeatable: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("--preset", help="bundled settings that override config.yaml, such as quick")
    add("--configfile", "--configfiles", metavar="FILE", help="more config files", **repeatable)
    add("--config", "-C", metavar="KEY=VALUE", help="override single settings", **repeatable)
    # Snakemake would take these for --configfile, and read the files without placeprobe's checks.
    abbreviations = ["--configf", "--configfi", "--configfil"]
    add(*abbreviations, dest="configfile", help=argparse.SUPPRESS, **repeatable)


def _init(options: argparse.Namespace) -> None:
    """Write a commented config.yaml in this directory."""
    from placeprobe.files import HOME, write_text

    if Path("config.yaml").exists():
        raise ConfigError(
            "config.yaml is already here, and was not changed. To get a fresh one, rename it and "
            "run `placeprobe init` again."
        )
    write_text("config.yaml", (HOME / "config.yaml").read_text(encoding="utf-8"))
    print(
        "Wrote config.yaml. Edit it, see the cost with `placeprobe check`, then `placeprobe run`."
    )


def _run(options: argparse.Namespace) -> list[str]:
    """Build the given files with Snakemake, or else the config's targets (results/tables.md)."""
    return options.snakemake_arguments


def _check(options: argparse.Namespace) -> None:
    """Validate the config and its files, and say what a run would compute, download and store."""
    from placeprobe.cli.check import check
    from placeprobe.workflow.launch import config_layers, dry_run

    print("\n".join(check(dry_run(options.targets, *config_layers(options)))))

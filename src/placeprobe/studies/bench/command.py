"""The command `placeprobe bench`."""

import argparse
import json
import warnings

from placeprobe.errors import ConfigError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line. The models are picked out of Snakemake's arguments later."""
    parser.set_defaults(snakemake_arguments=[])
    parser.usage = (
        "placeprobe bench [MODEL ...] [--preset PRESET] [--verbose] [Snakemake's options]"
    )
    parser.epilog = (
        "A MODEL is a name from the config, a Hugging Face id, NAME@REVISION, a path or a .bench "
        "file. With --verbose, Snakemake's own output is shown in place of the progress line."
    )


def bench(options: argparse.Namespace) -> list[str]:
    """Rank models among the reference models that ship with placeprobe, in results/bench.md."""
    from placeprobe.config import load_config
    from placeprobe.workflow.launch import config_layers

    with warnings.catch_warnings(action="ignore"):  # The run itself shows the config's warnings.
        settings = dict(load_config(*config_layers(options)))["bench"].model_dump()
    models, others = split_models(options.snakemake_arguments)
    settings["models"] = list(dict.fromkeys([*settings["models"], *models]))
    options.config = [*options.config, f"bench={json.dumps(settings, ensure_ascii=False)}"]
    return ["results/bench.md", *others]


def split_models(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Separate the models from Snakemake's options, such as `--workflow-profile gpu`."""
    from placeprobe.workflow.snakemake_internals import positional_arguments

    def refuse(message: str) -> None:
        raise ConfigError(f"{message}. If that is a model, put the models before the options.")

    models = positional_arguments(arguments, refuse)
    others = [argument for argument in arguments if argument != "--"]
    for model in models:  # If a word occurs twice, the one after an option is that option's value.
        positions = [i for i, argument in enumerate(others) if argument == model]
        del others[min(positions, key=lambda i: i > 0 and others[i - 1].startswith("-"))]
    return models, others


COMMAND = bench

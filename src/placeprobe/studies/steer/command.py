"""The command `placeprobe locate`."""

import argparse

from placeprobe.errors import ConfigError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the name to locate, the model to ask, and the options for steering that model."""
    add = parser.add_argument
    add("name", help="any name, such as Rome")
    add("--model", default="bert", help="any model that `models` can list (default: bert)")
    add("--dataset", help="the places that the probe is fitted to (default: the config's first)")
    add("--move-to", metavar="PLACE", help="steer the name toward PLACE, and ask the model again")
    add("--layer", type=int, help="the layer that --move-to edits (default: a middle one)")
    add("--strength", type=float, help="the factor by which --move-to scales its edit (default: 2)")


def locate(options: argparse.Namespace) -> None:
    """Show where a probe of the model puts a name, and what the model itself says about it."""
    from placeprobe.studies.steer.locate import describe_name

    if options.move_to is None and (options.layer, options.strength) != (None, None):
        raise ConfigError("--layer and --strength need --move-to. Add it, or remove them.")
    print("\n".join(describe_name(options)))


COMMAND = locate

"""The settings: their schema, and reading them from layers of YAML."""

from placeprobe.config.load import load_config
from placeprobe.config.schema import Config

__all__ = ["Config", "load_config"]

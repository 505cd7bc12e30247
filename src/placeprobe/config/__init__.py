"""The config: its schema, and the reading and merging of its YAML files."""

from placeprobe.config.load import load_config
from placeprobe.config.schema import Config

__all__ = ["Config", "load_config"]

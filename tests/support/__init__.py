"""What the tests share."""

import os

import pytest


def require(condition, what):
    """Skip where a tool or the network is absent, except in CI, which must run everything."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")

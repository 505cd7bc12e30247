"""The versions of the libraries that made a piece. Reports list them, but no path uses them."""

import sys
from importlib.metadata import version


def versions(*packages: str) -> dict[str, str]:
    """Return the version of each of `packages` that this process has imported."""
    modules = {"scikit-learn": "sklearn"}
    return {name: version(name) for name in packages if modules.get(name, name) in sys.modules}

"""Which libraries made a piece. Reports list them, and no digest covers them."""

import sys
from importlib.metadata import version


def versions(*packages: str) -> dict[str, str]:
    """The versions of those of the packages that this job has imported."""
    modules = {"scikit-learn": "sklearn"}
    return {name: version(name) for name in packages if modules.get(name, name) in sys.modules}

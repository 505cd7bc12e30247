import os

# One thread, as in the workflow's jobs. It must be set before numpy and torch load.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support")
from support import models  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a tiny random model of the given architecture."""
    root = tmp_path_factory.mktemp("models")

    def folder(architecture):
        if not (root / architecture).exists():
            models.save_tiny(architecture, root / architecture)
        return root / architecture

    return folder


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path

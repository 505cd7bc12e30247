"""Both protocols and both studies give the numbers that commit 8591569 gave."""

import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from support.project import Project


@pytest.mark.parametrize("config", ["config", "other"])
def test_the_scores_are_those_of_version_1(tmp_path, config):
    with tarfile.open(Path(__file__).with_name("version-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    shutil.rmtree(tmp_path / "results")
    expected = tmp_path / "expected" / config
    tables = [path.relative_to(expected) for path in expected.rglob("*.csv")]
    targets = [f"results/{table}" for table in tables]
    Project(tmp_path).run(*targets, "--configfile", f"{config}.yaml")
    for table in tables:
        found = pd.read_csv(tmp_path / "results" / table)
        assert_frame_equal(found, pd.read_csv(expected / table), rtol=1e-3)

"""Snakemake's greedy scheduler is the default, because its ILP solver does not run everywhere."""

import pytest
from snakemake.cli import parse_args

from placeprobe.files import SNAKEFILE
from placeprobe.workflow.launch import snakemake_arguments


def scheduler(arguments):
    return parse_args(arguments)[1].scheduler


@pytest.mark.parametrize("profile", ["default", "gpu", "slurm"])
def test_in_each_profile(here, monkeypatch, profile):
    monkeypatch.setenv("PLACEPROBE_DEVICE", "cpu")  # This undoes what the gpu profile sets.
    arguments = ["-s", str(SNAKEFILE), f"--workflow-profile={profile}"]
    assert scheduler(arguments) == "greedy"
    assert scheduler([*arguments, "--scheduler", "ilp"]) == "ilp"


def test_in_placeprobes_own_commands(here):
    given = ["results/tables.md", "--workflow-profile=none"]
    assert scheduler(snakemake_arguments(given, [], [])) == "greedy"
    assert scheduler(snakemake_arguments([*given, "--scheduler", "ilp"], [], [])) == "ilp"

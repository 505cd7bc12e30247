"""The slurm profile, on a real one-node Slurm."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from support import require
from support.project import REPOSITORY, TABLES, Project

TOOLS = ("slurmctld", "slurmd", "sbatch", "munged", "unshare", "ip")
#: The test cluster has no accounting, and its jobs are short.
POLLING = ["--slurm-status-command=squeue", "--slurm-init-seconds-before-status-checks=1"]


def test_a_cluster_gives_the_local_scores(tmp_path, tiny):
    require(os.getuid() == 0 and all(map(shutil.which, TOOLS)), f"root, and {', '.join(TOOLS)}")
    project = Project.create(
        tmp_path / "cluster",
        models=[str(tiny("gpt2"))],
        contexts=["He lives in {name}"],
        probes=["lasso", "mlp"],
        probe_catalog={"mlp": {"max_epochs": 20}},
    )
    local = project.copy(tmp_path / "local")
    local.prepare()
    local.run()

    command = project.command(TABLES, *POLLING)
    command += ["--retries=0", "--default-resources", "slurm_partition=main", "slurm_account=test"]
    # Cluster jobs take their recipes from the submitter, and plan nothing.
    (project / "Snakefile").write_text(
        f"include: {str(REPOSITORY / 'Snakefile')!r}\n"
        "onstart:\n    shell('echo spoilt: [ > config.yaml')\n"
    )
    command += ["-s", "Snakefile", "--workflow-profile", REPOSITORY / "profiles" / "slurm"]
    with tempfile.TemporaryDirectory() as state:  # A socket's path must be short.
        project.call(["bash", REPOSITORY / "tests" / "with_slurm.sh", state, *command])
        submitted = re.findall(r"JobState=(\w+)", Path(state, "completed.txt").read_text())
    assert project.text("results/scores.csv") == local.text("results/scores.csv")
    assert submitted == ["COMPLETED"] * 3  # embed, average, and both probes as one group

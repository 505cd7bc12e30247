"""Each change to Snakemake's behaviour, on a Snakefile that has nothing else of placeprobe's.

These fail first when a new release of Snakemake has moved something that the changes rely on.
"""

import re
from pathlib import Path

import pytest
from snakemake import api
from support.project import Project

from placeprobe.workflow import snakemake_internals as internals

SNAKEFILE = """
import os, signal
from pathlib import Path
from placeprobe.workflow import snakemake_internals as internals

def while_planning(wildcards):
    if not workflow.globals.setdefault("done", []):
        done.append(True)
        {change}
    return []

rule write:
    input: while_planning
    output: {output}
    resources: gpu_model="a100"
    shell: {command!r}
"""


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def run(project, change, *arguments, output="'out.txt'", command="echo new > out.txt", ok=True):
    project.write("Snakefile", SNAKEFILE.format(change=change, output=output, command=command))
    return project.call_module("snakemake", ["-j1", *arguments], ok)


def test_forcing_a_file_makes_it_again(project):
    project.write("out.txt", "old")
    assert "Nothing to be done" in run(project, "pass")
    run(project, "internals.force(workflow, ['out.txt'])")
    assert project.text("out.txt") == "new\n"


def test_an_action_follows_the_planning_and_precedes_the_first_job(project):
    jobs = "print('planned', [job.name for job in workflow.dag.needrun_jobs()])"
    output = run(project, f"internals.after_planning(workflow, lambda: {jobs})")
    assert output.index("planned ['write']") < output.index("localrule write")


def test_a_killed_runs_locks_can_be_removed_before_snakemake_sees_them(project):
    project.write(".snakemake/locks/0.output.lock", "out.txt\n")
    assert "LockException" in run(project, "pass", ok=False)
    run(project, "internals.before_locking(workflow, lambda: internals.remove_locks(workflow))")
    assert project.text("out.txt") == "new\n"


def test_a_job_that_was_left_unfinished_is_run_again(project):
    project.write("out.txt", "half")
    project.write(".snakemake/incomplete/b3V0LnR4dA==", '{"external_jobid": null}')
    assert "IncompleteFilesException" in run(project, "pass", ok=False)
    run(project, "internals.rerun_unfinished_jobs(workflow)")
    assert project.text("out.txt") == "new\n"


@pytest.mark.parametrize(("is_chosen", "left"), [(True, "edited\n"), (False, "old")])
def test_a_chosen_output_is_not_restored_after_a_failure(project, is_chosen, left):
    project.write("out.txt", "old")
    change = f"internals.skip_backups(workflow, lambda path: {is_chosen})"
    failing = "echo edited > out.txt; false"
    run(project, change, "--force", output="update('out.txt')", command=failing, ok=False)
    assert project.text("out.txt") == left


def test_a_file_that_appears_during_planning_is_seen(project):
    listed = "workflow.iocache.exists_local['out.txt'] = False; Path('out.txt').touch()"
    assert "rule write" in run(project, listed, "--dry-run")
    (project / "out.txt").unlink()
    change = f"{listed}; internals.forget_listed_files(workflow)"
    assert "Nothing to be done" in run(project, change, "--dry-run")


def test_sigterm_is_noticed(project):
    change = "internals.on_sigterm(lambda: print('noticed')); os.environ['RUN'] = str(os.getpid())"
    command = "kill -TERM $RUN; touch out.txt"
    assert "noticed" in run(project, change, command=command, ok=False)


@pytest.mark.parametrize(("asked", "cap"), [([], 1234), (["--resources", "mem_mb=500"], 500)])
def test_memory_is_capped_unless_the_user_has_set_a_cap(project, asked, cap):
    output = run(project, "internals.cap_memory(workflow, 1234)", *asked)
    assert re.search(rf"Provided resources: .*\b{cap}\b", output)


@pytest.mark.parametrize(("asked", "is_kept"), [("100/1s", False), ("5/1s", True)])
def test_a_local_run_has_no_limit_on_its_rate_but_the_users(project, asked, is_kept):
    limit = "workflow.scheduling_settings.max_jobs_per_timespan"
    change = f"internals.lift_rate_limit(workflow); print('is kept:', bool({limit}))"
    assert f"is kept: {is_kept}" in run(project, change, "--max-jobs-per-timespan", asked)


@pytest.mark.parametrize("gpus", [0, 1])
def test_a_gpu_model_applies_only_to_jobs_with_a_gpu(project, gpus):
    change = f"internals.drop_gpu_model_of_cpu_jobs(rules.write.rule, lambda wildcards: {gpus})"
    assert ("gpu_model=a100" in run(project, change, "--dry-run")) == bool(gpus)


def test_the_api_has_the_snakefiles_workflow(here):
    Path("Snakefile").write_text("itself = workflow")
    with api.SnakemakeApi(api.OutputSettings()) as snakemake:
        workflow = internals.workflow_of(snakemake.workflow(api.ResourceSettings(cores=1)))
        assert workflow.globals["itself"] is workflow


def test_planned_jobs_have_the_ids_that_are_logged(project):
    jobs = "print({key: job.name for key, job in internals.planned_jobs(workflow).items()})"
    output = run(project, f"internals.after_planning(workflow, lambda: {jobs})")
    assert "{0: 'write'}" in output and "jobid: 0" in output


def test_the_target_files_are_known_after_planning(project):
    files = "print('targets:', *internals.target_files(workflow))"
    output = run(project, f"internals.after_planning(workflow, lambda: {files})")
    assert f"targets: {project / 'out.txt'}" in output


def test_the_value_of_an_option_is_no_positional_argument():
    arguments = ["a", "--workflow-profile", "gpu", "b"]
    assert internals.positional_arguments(arguments, pytest.fail) == ["a", "b"]
    with pytest.raises(pytest.fail.Exception, match="expected one argument"):
        internals.positional_arguments(["--workflow-profile"], pytest.fail)

"""A user's working directory, driven through Snakemake as a user would."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import warnings
from collections import Counter
from contextlib import chdir, suppress
from graphlib import TopologicalSorter
from pathlib import Path

import pandas as pd
import yaml

from placeprobe.workflow.launch import dry_run
from support.data import save_vectors, towns
from support.forked import Fork, forget_cached_files
from support.scripts import make

REPOSITORY = Path(__file__).parents[2]
TABLES = "results/tables.md"
#: The rules that cost time. The others gather and present.
HEAVY = {"embed", "average", "probe", "similarity"}


class Project:
    def __init__(self, folder, repository=REPOSITORY):
        self.folder, self.repository = Path(folder), repository

    @classmethod
    def create(cls, folder, **config):
        """48 towns, and precomputed vectors that know where they are."""
        project = cls(folder)
        project.folder.mkdir(exist_ok=True)
        towns().to_csv(project / "towns.csv", index=False)
        save_vectors(project / "known.npz", towns())
        defaults = {"models": ["known.npz"], "datasets": ["towns.csv"], "tasks": ["gps"]}
        project.configure(**defaults | {"probes": ["lasso"], "controls": 2, "seeds": [0]} | config)
        return project

    def __truediv__(self, path):
        return self.folder / path

    def copy(self, folder):
        return Project(shutil.copytree(self.folder, folder), self.repository)

    def configure(self, **changes):
        path = self / "config.yaml"
        config = yaml.safe_load(path.read_bytes()) if path.exists() else {}
        path.write_text(yaml.safe_dump(config | changes))

    def write(self, name, text):
        (self / name).parent.mkdir(parents=True, exist_ok=True)
        (self / name).write_text(text, encoding="utf-8")
        return self / name

    def with_own_code(self, folder):
        """Use a fresh copy of the repository, as after installing it again."""
        skipped = shutil.ignore_patterns(".*", "__pycache__", "results", "tests", "docs")
        self.repository = shutil.copytree(
            REPOSITORY, folder, ignore=skipped, copy_function=shutil.copy
        )

    def edit_code(self, path, old, new):
        file = self.repository / "src" / "placeprobe" / path
        assert self.repository != REPOSITORY and old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def renew_lock(self):
        self.call([sys.executable, "-c", "import placeprobe.pieces.code as c; c.renew_lock()"])

    def command(self, *arguments):
        snakefile = str(self.repository / "Snakefile")
        return [
            sys.executable,
            "-m",
            "snakemake",
            "-s",
            snakefile,
            "-d",
            str(self.folder),
            *arguments,
        ]

    def environment(self):
        paths = [str(self.repository / "src"), *filter(None, [os.environ.get("PYTHONPATH")])]
        return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}

    def call(self, command, ok=True):
        """What the command printed."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment(), timeout=900, **options
        )
        assert (done.returncode == 0) == ok, done.stdout[-5000:]
        return done.stdout

    def launch(self, *arguments, ok=True, cores=2):
        """Snakemake and each of its jobs in a process of its own, which takes seconds."""
        return self.call(self.command(f"-j{cores}", *(arguments or [TABLES])), ok)

    def run(self, *arguments, ok=True):
        """The same run, without starting a process for it or for its jobs."""
        return self.call_module("snakemake", self._options(arguments), ok)

    def cli(self, *arguments, ok=True):
        return self.call_module("placeprobe", arguments, ok)

    def call_module(self, module, arguments, ok=True):
        status, output = self._fork(module, arguments).finish()
        assert (status == 0) == ok, output[-5000:]
        return output

    def paused(self, pattern, *arguments):
        """A run that stops after the first job that leaves such a file, until its `finish`."""
        return self._fork("snakemake", self._options(arguments), pause_at=pattern)

    def _options(self, arguments):
        return self.command("-j1", "--scheduler=greedy", *(arguments or [TABLES]))[3:]

    def _fork(self, module, arguments, pause_at=None):
        source = None if self.repository == REPOSITORY else self.repository / "src"
        return Fork(module, arguments, self.folder, source, pause_at)

    def ask(self, *targets, **overrides):
        """Snakemake's dry run, in this process."""
        forget_cached_files()
        with chdir(self.folder):
            return dry_run(list(targets or [TABLES]), [], overrides)

    def prepare(self, *targets, leaving=(), without=()):
        """Make the targets' pieces in this process, which saves each job's start. One job of each
        rule in `leaving` is left to Snakemake, with all that stands on it. So are the models
        `without`."""
        fewer = {}
        if without:
            models = yaml.safe_load(self.text("config.yaml"))["models"]
            fewer["models"] = [model for model in models if model not in without]
        asked = self.ask(*targets, **fewer).jobs
        jobs = {recipe.digest: (rule, recipe) for rule, recipe in asked if recipe}
        reads = {key: [each.digest for each in jobs[key][1].reads] for key in sorted(jobs)}
        order = [key for key in TopologicalSorter(reads).static_order() if key in jobs]
        last = {jobs[key][0]: key for key in order}
        left = {last[rule] for rule in leaving}
        with chdir(self.folder), warnings.catch_warnings(action="ignore"):
            for key in order:
                if key in left or left.intersection(reads[key]):
                    left.add(key)
                else:
                    make(jobs[key][1])

    def paths(self, *targets, **overrides):
        """Of all the pieces that the targets stand on."""
        return {recipe.path("") for recipe in self.ask(*targets, **overrides).plan.recipes.values()}

    def pending(self, *targets, **overrides):
        """The jobs that a run would start, as (rule, piece)."""
        jobs = self.ask(*targets, **overrides).jobs
        return [(rule, recipe.name if recipe else "") for rule, recipe in jobs]

    def files(self, pattern):
        return sorted((self / "results").glob(pattern))

    def kill_at(self, pattern, *arguments):
        """Launch a run, and kill it and its jobs as soon as a file matches."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        command, deadline = self.command("-j1", "--quiet=rules", *arguments), time.time() + 600
        where = {"cwd": self.folder, "env": self.environment(), "start_new_session": True}
        with subprocess.Popen(command, **where, **options) as run:
            try:
                while not any(self.folder.glob(pattern)):
                    assert run.poll() is None, run.stdout.read()[-3000:]
                    assert time.time() < deadline
                    time.sleep(0.005)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(run.pid, signal.SIGKILL)

    def table(self, path="results/scores.csv"):
        return pd.read_csv(self / path)

    def pieces(self, folder):
        """The records of one kind of piece."""
        paths = [path.with_suffix(".json") for path in self.files(f"pieces/{folder}/**/*.sha256")]
        return [json.loads(path.read_bytes()) for path in paths]

    def text(self, path=TABLES):
        return (self / path).read_text(encoding="utf-8")


def jobs_in(output):
    blocks = re.findall(r"^\s*(?:local)?(?:rule|checkpoint) (\w+):\n((?: +\w.*\n)+)", output, re.M)
    return [
        (rule, "".join(re.findall(r"log: results/logs/\w+/(\S+)\.\w{12}", body)))
        for rule, body in blocks
    ]


def heavy(jobs):
    return Counter(rule for rule, _ in jobs if rule in HEAVY)

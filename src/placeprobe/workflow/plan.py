"""What the rules ask of the recipes, as functions of a job's wildcards."""

import os
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

from placeprobe.config.load import given_to
from placeprobe.errors import ConfigError, PlaceprobeError, plain_messages, say, suggest
from placeprobe.files import ENVIRONMENT, PACKAGE, PINNED, require_writable
from placeprobe.memory import usable_memory
from placeprobe.pieces.recipe import PIECES, Recipe, all_recipes, recipes_in
from placeprobe.workflow import runs, snakemake_internals
from placeprobe.workflow.grid import Grid
from placeprobe.workflow.job import WithImportPaths
from placeprobe.workflow.machine import require_plain_python
from placeprobe.workflow.migrate import OldPieces
from placeprobe.workflow.pinning import Pins
from placeprobe.workflow.public_files import CHANGED, is_job_log, publish_text, set_aside
from placeprobe.workflow.stages import Stages
from placeprobe.workflow.stamps import existing
from placeprobe.workflow.started import record_started
from placeprobe.workflow.targets import Input, Targets

#: The share of the machine's memory that the jobs of a local run may ask for together.
MEMORY_SHARE = 0.75


class Plan:
    """Nothing is read or planned until a job asks. The arguments are Snakemake's."""

    #: Called in a real run whenever the graph has been worked out, as for a display of progress.
    watchers: ClassVar[list[Callable[["Plan"], None]]] = []

    def __init__(self, workflow: Any, ancient: Callable[[Any], Any]) -> None:
        self.workflow, self.ancient, self.load_config = workflow, ancient, given_to(workflow)
        if workflow.modifier.path_modifier.replace_prefix("results/") != "results/":
            say("a module's `prefix` cannot move results/. Remove it, and use --directory.")
            raise SystemExit(1)
        self.studies: dict[str, Targets] = {}
        self.recipes = {} if workflow.is_main_process else runs.of_submitter()
        self.damaged: set[str] = set()
        self.renewed: set[str] = set()  # Whatever stands on these pieces is made again too.
        self.files_to_retry: set[str] = set()  # the files of the pieces that record a failure
        self.public_targets: set[str] = set()  # one output of each job that writes public files
        self.reviewed = False
        self.is_terminated = False
        # For jobs under `--sdm conda`: see envs/environment.post-deploy.sh.
        os.environ["PLACEPROBE_LIBRARY"] = str(PACKAGE.parent)

    def study(self, grid: type[Grid], fan_out: Callable[[Any], Any]) -> Targets:
        self.studies[grid.name] = Targets(self, grid, fan_out)
        return self.studies[grid.name]

    @cached_property
    def stages(self) -> Stages:
        snakemake_internals.after_planning(self.workflow, self._after_planning)
        snakemake_internals.rerun_unfinished_jobs(self.workflow)
        snakemake_internals.ignore_age_of_piece_scripts()
        for rule in self.workflow.rules:
            if "digest" in rule.wildcard_names and "gpu_model" in rule.resources:
                snakemake_internals.drop_gpu_model_of_cpu_jobs(rule, self.gpu)
        packages = (study.grid.__module__.rpartition(".")[0] for study in self.studies.values())
        outside = tuple(name for name in packages if name.partition(".")[0] != "placeprobe")
        return Stages(self.load_config(outside))

    @cached_property
    def run(self) -> runs.LiveRun | None:
        """None for a dry run, a report or the like, none of which may write a result."""
        workflow = self.workflow
        is_real = workflow.is_main_process and workflow.executor_plugin and not workflow.dryrun
        if not is_real:
            return None
        snakemake_internals.before_locking(workflow, self._claim_files)
        snakemake_internals.skip_backups(workflow, self._is_public)
        snakemake_internals.on_sigterm(self._notice_sigterm)
        return runs.LiveRun()

    @plain_messages()
    def _claim_files(self) -> None:
        """Refuse to work beside a live run, and remove the locks that a killed one has left."""
        workflow = self.workflow
        if self.run and workflow.execution_settings.lock:
            reads = {str(file) for job in workflow.dag.jobs for file in job.input}
            writes = {str(file) for job in workflow.dag.needrun_jobs() for file in job.output}
            self.run.claim(reads, writes)
            self.run.clear_killed_runs(partial(snakemake_internals.remove_locks, workflow))

    def _is_public(self, path: str) -> bool:
        jobs = (job for job in self.workflow.dag.jobs if path in job.output)
        return any(not self.public_targets.isdisjoint(job.output) for job in jobs)

    def _notice_sigterm(self) -> None:
        if not self.is_terminated:
            self.is_terminated = True
            say("The run was sent SIGTERM. It lets the running jobs finish, and starts no more.")

    @cached_property
    def old(self) -> OldPieces:
        return OldPieces()

    @plain_messages()
    def targets(self, wildcards: Any) -> list[str]:
        """What is built if the command names nothing."""
        rules = (rule for rule in self.workflow.rules if not rule.wildcard_names)
        known = [str(file) for rule in rules for file in rule.output]
        for target in self.stages.config.targets:
            if target not in known:
                raise ConfigError(f"targets: {target!r} is unknown. {suggest(target, known)}")
        return self.stages.config.targets

    def other_reports(self, wildcards: Any) -> list[str]:
        """The reports that the page takes in."""
        return [study.main_report for study in self.studies.values() if study.grid.is_on_page]

    def outdated_reports(self, wildcards: Any) -> list[str]:
        """The other studies' reports that exist and are out of date."""
        studies = (study for study in self.studies.values() if study.grid.is_on_page)
        return [study.main_report for study in studies if study.has_outdated_report()]

    def if_tables(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """An input or a parameter that the page has only with the paper's tables."""
        return lambda wildcards: (
            function(wildcards) if self.stages.config.strict.paper_tables else []
        )

    def is_wanted(self, path: str) -> bool:
        """Whether the command names it or, if that names nothing, the config."""
        named = {os.path.normpath(each) for each in self.workflow.dag_settings.targets}
        return path in named or (named <= {"all"} and path in self.stages.config.targets)

    @property
    def pins(self) -> Pins:
        """Of the studies that are asked for, and of those whose files are there."""
        for study in self.studies.values():
            if not study.asked and existing(study.grid.public):
                study.digest()
        return Pins.of(self.stages)

    def add(self, study: Any) -> None:
        """Make a study's recipes known to the rules.

        A damaged piece is named and made again. A piece that records a failure is tried again.
        """
        new = {key: each for key, each in all_recipes(study).items() if key not in self.recipes}
        self.recipes |= new
        if not self.workflow.is_main_process:
            return
        if self.run:
            self.run.announce(self.recipes)
            if self.old.carry_over(new.values()):
                snakemake_internals.forget_listed_files(self.workflow)
        for recipe in new.values():
            if damaged := recipe.damaged():
                say(f"{damaged[0]} is damaged. It is made again for any target that stands on it.")
                self.damaged.add(recipe.digest)
                snakemake_internals.force(self.workflow, recipe.files)
            elif recipe.has_failed():
                self.files_to_retry.update(recipe.files)
                snakemake_internals.force(self.workflow, recipe.files)
            is_settled = recipe.is_repeatable or recipe.is_whole() or self.is_old(recipe)
            if self._user_forces(recipe) or not is_settled:
                self.renewed.add(recipe.digest)

    def _user_forces(self, recipe: Recipe) -> bool:
        """With `--forcerun`, by a file or by a rule."""
        folder, named = f"{PIECES}/{recipe.folder}/", set(self.workflow.dag_settings.forcerun)
        outputs = (file for rule in self.workflow.dag.forcerules for file in rule.output)
        return bool(named & set(recipe.files)) or any(file.startswith(folder) for file in outputs)

    @plain_messages()
    def recipe(self, wildcards: Any) -> Recipe:
        if wildcards.digest in self.recipes:
            return self.recipes[wildcards.digest]
        errors, config = [], self.stages.config
        for study in self.studies.values():  # Only a piece that is itself a target is not known.
            try:
                if wildcards.digest not in self.recipes and study.grid.is_set_up(config):
                    study.current()
            except PlaceprobeError as error:  # The piece may be another study's.
                errors.append(error)
        if wildcards.digest not in self.recipes:
            unknown = PlaceprobeError(f"{wildcards.digest} is not a piece of the current config.")
            raise errors[0] if errors else unknown
        return self.recipes[wildcards.digest]

    def is_old(self, recipe: Recipe) -> bool:
        """Whether a real run would have carried the piece over by now. A dry run omits it."""
        return self.workflow.is_main_process and not self.run and self.old.holds(recipe)

    def reads(self, part: Callable[[Any], Any]) -> Input:
        """A piece's path says what made it, so its inputs are ancient unless it is forced."""

        def files(wildcards: Any) -> Any:
            recipe = self.recipe(wildcards)
            is_forced = recipe.digest in self.damaged or recipe.path() in self.files_to_retry
            if is_forced or self.renewed & all_recipes(part(recipe)).keys():
                return self.files_with_ancestors(part(recipe))
            others = (other for other in recipes_in(part(recipe)) if not self.is_old(other))
            return self.ancient([path for other in others for path in other.files])

        return files

    def files_with_ancestors(self, value: Any) -> list[str]:
        """The files of the pieces in `value`, and of all beneath them that are there or needed.

        Snakemake passes over every job beyond one that must run, even a forced one, unless inputs
        that are not ancient lead from the one to the other. These are such inputs.
        """
        files, seen, waiting = [], set(), [(recipe, True) for recipe in recipes_in(value)]
        for recipe, needed in waiting:
            if (recipe.digest, needed) not in seen and not self.is_old(recipe):
                seen.add((recipe.digest, needed))
                there = [path for path in recipe.files if Path(path).exists()]
                files += recipe.files if needed else there
                will_run = needed and there != recipe.files
                waiting += [(other, will_run) for other in recipe.reads]
        return list(dict.fromkeys(files))

    def recipe_for_job(self, wildcards: Any) -> WithImportPaths:
        return WithImportPaths(self.recipe(wildcards))

    @property
    def resources(self) -> dict[str, Callable[..., int]]:
        """What a job that makes a piece asks of the scheduler."""
        return {"mem_mb": self.mem_mb, "runtime": self.runtime, "gpu": self.gpu}

    def mem_mb(self, wildcards: Any, attempt: int) -> int:
        return self.recipe(wildcards).needs.mem_mb * attempt

    def runtime(self, wildcards: Any, attempt: int) -> int:
        return self.recipe(wildcards).needs.runtime * attempt

    def gpu(self, wildcards: Any) -> int:
        return self.recipe(wildcards).needs.gpu

    def if_small(self, group: str) -> Callable[[Any], str | None]:
        return lambda wildcards: group if self.recipe(wildcards).needs.small else None

    def _after_planning(self) -> None:
        if self.workflow.is_main_process and not self.reviewed:
            self._review()
        if self.run:
            self._keep_edited_pieces()
        for watch in self.watchers if self.run else ():
            watch(self)

    @plain_messages()
    def _review(self) -> None:
        self.reviewed, workflow = True, self.workflow
        jobs = [job for job in workflow.dag.needrun_jobs() if job.output]
        has_work = bool(jobs)
        for job in jobs if workflow.local_exec else ():
            if recipe := self.recipes.get(job.wildcards.get("digest")):
                recipe.require_room()
        if has_work:
            require_plain_python(workflow)
        if self.run and has_work:
            require_writable("results")
        if self.run:
            snakemake_internals.cap_memory(workflow, int(MEMORY_SHARE * usable_memory() / 1e6))
            snakemake_internals.lift_rate_limit(workflow)
            record_started(self.studies.values(), self.stages.config)
            self._keep_foreign_logs()
        if not any(study.asked for study in self.studies.values()):
            return  # The targets are pieces, or `prune`.
        if self.run and not has_work:  # Otherwise each job that writes public files does it.
            publish_text(PINNED, self.pins.text())
        written = {str(file) for job in jobs for file in job.output}
        reporting = [study for study in self.studies.values() if study.grid.public]
        # A study's main report takes the place of all that the study wrote before.
        staying = [study for study in reporting if study.main_report not in written]
        outdated = [path for study in staying for path in study.outdated() if path not in written]
        if outdated:
            say(f"Out of date, and not among the targets: {', '.join(outdated)}.")

    def _keep_edited_pieces(self) -> None:
        """Rename the changed files of the pieces that will be made again, as they may be edits."""
        for job in self.workflow.dag.needrun_jobs():
            recipe = self.recipes.get(job.wildcards.get("digest"))
            edited = [Path(file) for file in recipe.edited()] if recipe else []
            for output in map(Path, job.output):  # One may be a folder of checkpoints.
                if any(file.is_relative_to(output) for file in edited):
                    set_aside(output, CHANGED)

    def _keep_foreign_logs(self) -> None:
        """Snakemake deletes whatever has the name of a job's log."""
        for job in self.workflow.dag.needrun_jobs():
            is_ours = job.rule.conda_env == ENVIRONMENT
            for log in map(Path, job.log if is_ours else ()):
                if log.is_file() and log.stat().st_size and not is_job_log(log):
                    set_aside(log)

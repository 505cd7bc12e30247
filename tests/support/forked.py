"""Running a command in a fork of the test's process, where every library is loaded already.

Snakemake plans and schedules as usual, but runs each job's script in that same process. This saves
the start of Python for the run and for each job, which is most of a small run's time.
"""

import atexit
import gc
import os
import pkgutil
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
import warnings
from functools import cache
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

from snakemake.cli import get_argument_parser
from snakemake.script import PythonScript

import placeprobe
from placeprobe.pieces import code, inputs
from placeprobe.places import gazetteer
from placeprobe.workflow import stamps
from placeprobe.workflow.job import OWN_RUN_VARIABLE

LIBRARIES = [
    "pyarrow.dataset",
    "yte",
    "snakemake.executors.local",
    "sklearn.linear_model",
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_pdf",
]
HIDDEN_BY_DEFAULT = [DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning]
TIMEOUT = 300
_one_job_at_a_time = threading.Lock()


class Fork:
    """`python -m module arguments`, started in a folder.

    Args:
        source: a folder with another copy of placeprobe, to be imported in place of this one.
        pause_at: a pattern of files. The run stops after the first job that leaves one.
    """

    def __init__(self, module, arguments, folder, source=None, pause_at=None):
        _load_libraries()
        self.output, self.pause_at = tempfile.TemporaryFile(), pause_at  # noqa: SIM115
        with warnings.catch_warnings(action="ignore"):  # Python 3.12 warns of forking threads.
            self.pid = os.fork()
        if self.pid == 0:
            status = 1
            try:
                _behave_as_a_new_process(folder, self.output)
                if source:
                    _import_from(source)
                PythonScript.execute_script = lambda _, path, edit: self._run_job(path)
                os.execv = lambda _, command: _run_module(*command[2:])  # python -m ...
                status = _exit_status(lambda: _run_module(module, *arguments))
                atexit._run_exitfuncs()
            finally:
                os._exit(status)
        if pause_at:
            assert os.WIFSTOPPED(os.waitpid(self.pid, os.WUNTRACED)[1]), self._printed()

    def finish(self):
        """Let it run to its end. Give its exit status, and all that it printed."""
        os.kill(self.pid, signal.SIGCONT)
        status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return status, self._printed()

    def _printed(self):
        with self.output:
            self.output.seek(0)
            return self.output.read().decode()

    def _run_job(self, script):
        with _one_job_at_a_time, patch("sys.path", list(sys.path)):  # Each script lengthens it.
            # A job exits once its run's lock is free, which would end this process with status 1.
            os.environ.pop(OWN_RUN_VARIABLE, None)
            status = _exit_status(lambda: runpy.run_path(script, run_name="__main__"))
            if self.pause_at and any(Path().glob(self.pause_at)):
                self.pause_at = None
                os.kill(os.getpid(), signal.SIGSTOP)
        if status:
            raise subprocess.CalledProcessError(status, script)


def forget_cached_files():
    """The product reads some files once in a process, and tests change them between runs."""
    for cached in (code.own_code, inputs.sizes_of, stamps.all_code):
        cached.cache_clear()
    # Another project's modules must not pass for this one's.
    projects = [path for path in sys.path if Path(path, "towns.csv").exists()]
    sys.path[:] = [path for path in sys.path if path not in projects]
    for name, module in list(sys.modules.items()) if projects else ():
        if str(vars(module).get("__file__")).startswith(tuple(projects)):
            del sys.modules[name]


@cache
def _load_libraries():
    own = pkgutil.walk_packages(placeprobe.__path__, "placeprobe.")
    for name in [*LIBRARIES, *(each.name for each in own if "__main__" not in each.name)]:
        import_module(name)
    get_argument_parser()  # It imports Snakemake's plugins.
    gazetteer.cities()
    code.edits(code.LOCKED)


def _behave_as_a_new_process(folder, output):
    gc.disable()  # A collection would touch, and so copy, every object of the test's process.
    os.chdir(folder)
    for descriptor in (1, 2):
        os.dup2(output.fileno(), descriptor)
    sys.stdout, sys.stderr = (os.fdopen(n, "w", buffering=1, closefd=False) for n in (1, 2))
    atexit._clear()
    signal.alarm(TIMEOUT)
    warnings.resetwarnings()
    for category in HIDDEN_BY_DEFAULT:
        warnings.simplefilter("ignore", category)
    forget_cached_files()


def _import_from(source):
    for name in [name for name in sys.modules if name.partition(".")[0] == "placeprobe"]:
        del sys.modules[name]
    sys.path.insert(0, str(source))
    sys.dont_write_bytecode = False


def _run_module(module, *arguments):
    sys.argv = [module, *map(str, arguments)]
    runpy.run_module(module, run_name="__main__")


def _exit_status(program):
    try:
        program()
    except SystemExit as stop:
        return stop.code or 0
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
    return 0

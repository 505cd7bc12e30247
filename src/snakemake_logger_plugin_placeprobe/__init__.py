"""The Snakemake logger plugin `--logger placeprobe`, which records how a run's jobs fare.

`placeprobe run` selects the plugin, runs Snakemake in its own process, and draws its progress from
`EVENTS`. Only the events and fields that snakemake-interface-logger-plugins documents are read.

Snakemake imports every installed plugin whenever it starts, so this one imports no placeprobe code.
"""

from dataclasses import dataclass, field
from typing import Any

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent


@dataclass
class Events:
    """What Snakemake has reported so far. Jobs are known by their ids."""

    started: dict[int, Any] = field(default_factory=dict)  # each job's JOB_INFO record
    finished: dict[int, float] = field(default_factory=dict)  # when, as by time.time()
    failed: list[int] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # the messages of Snakemake's exceptions


#: Snakemake creates the handler itself and hands it to no caller, so the record is kept here.
EVENTS = Events()


class LogHandler(LogHandlerBase):
    """Records events in `EVENTS`. It prints nothing, so Snakemake's own output stays as it is."""

    writes_to_stream = writes_to_file = has_formatter = needs_rulegraph = False
    has_filter = True  # The default filter would drop the jobs' events if a profile sets `quiet`.

    def emit(self, record: Any) -> None:
        """Note the start, end or failure of a job, or an error of the run as a whole."""
        match getattr(record, "event", None):
            case LogEvent.JOB_INFO:
                EVENTS.started[record.jobid] = record
            case LogEvent.JOB_FINISHED:
                EVENTS.finished[record.job_id] = record.created
            case LogEvent.JOB_ERROR:
                EVENTS.failed.append(record.jobid)
            case LogEvent.GROUP_ERROR:
                EVENTS.failed += [job["jobid"] for job in record.job_error_info]
            case LogEvent.ERROR:
                EVENTS.errors.append(record.getMessage())

"""Says why a job failed, in place of Snakemake's dump of its shell command."""

import logging
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from separatrix import paths
from separatrix._workflow.job_runner import OUT_OF_DISK_STATUS, OUT_OF_MEMORY_STATUS
from separatrix._workflow.process import SIGNAL_STATUS_OFFSET, is_job_command
from separatrix.utils.io import write_text

_MEMORY_FIX = (
    "Run fewer jobs at once with `--cores 1`, set the model's `max_rows`, or use more memory."
)


class JobFailureFilter(logging.Filter):
    """A filter for Snakemake's logger. Records of other workflows' rules pass unchanged."""

    def __init__(self, results_directory: Path) -> None:
        super().__init__()
        self._results_directory = results_directory
        self._causes_by_job: dict[str, str] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        process_error = _find_job_process_error()
        event = getattr(record, "event", None)
        if event == "job_error" and is_job_command(vars(record)["shellcmd"] or ""):
            self._shorten_job_error(record, process_error)
        elif process_error and event == "error":
            return False  # the exception, whose message is the whole command
        return True

    def list_causes(self) -> list[str]:
        """List the distinct causes of this run's failures, including those on other nodes."""
        files = sorted((self._results_directory / paths.FAILURES).rglob("[!.]*"))
        stored_causes = [file.read_text(encoding="utf-8") for file in files if file.is_file()]
        return list(dict.fromkeys([*stored_causes, *self._causes_by_job.values()]))

    def _shorten_job_error(
        self, record: logging.LogRecord, process_error: subprocess.CalledProcessError | None
    ) -> None:
        fields = vars(record)
        log_file, log_directory = Path(fields["log"][0]), self._results_directory / paths.LOGS
        if not log_file.is_relative_to(log_directory):  # another study of the same workflow
            return
        fields.update(shellcmd=None, input=[], output=[])
        job_name = log_file.relative_to(log_directory).as_posix().removesuffix(".log")
        failure_file = self._results_directory / paths.FAILURES / job_name
        if failure_file.is_file():
            cause = failure_file.read_text(encoding="utf-8")
        elif process_error:
            cause = describe_exit_status(job_name, process_error.returncode, log_file)
            with suppress(OSError):  # a cluster job passes its cause on through this file
                write_text(failure_file, cause)
        else:
            return
        self._causes_by_job[job_name] = cause
        fields.update(cause=cause, aux=fields["aux"] | {"cause": cause})


def describe_exit_status(job_name: str, exit_status: int, log_file: Path) -> str:
    """Give the cause and the remedy for a job that wrote no failure file.

    `exit_status` gives a signal as a shell does, or as a negative number.
    """
    signal_number = -exit_status if exit_status < 0 else exit_status - SIGNAL_STATUS_OFFSET
    if exit_status == OUT_OF_DISK_STATUS or signal_number == signal.SIGXFSZ:
        return (
            f"{job_name} could not write its files: the disk is full, or a quota was reached. "
            "Free some space and run again. Finished jobs are kept."
        )
    if exit_status == OUT_OF_MEMORY_STATUS:
        return f"{job_name} ran out of memory. {_MEMORY_FIX}"
    if signal_number == signal.SIGKILL:
        return f"{job_name} was killed by SIGKILL, most likely for lack of memory. {_MEMORY_FIX}"
    if signal_number in signal.Signals:
        cause = f"was terminated by {signal.Signals(signal_number).name}"
    else:
        cause = f"exited with status {exit_status}"
    return f"{job_name} {cause}. See {log_file}, and run again to resume."


def _find_job_process_error() -> subprocess.CalledProcessError | None:
    """Snakemake logs a failure while it handles the exception, but omits the exit status."""
    error = sys.exception()
    while error:
        if isinstance(error, subprocess.CalledProcessError) and is_job_command(str(error.cmd)):
            return error
        error = error.__context__
    return None

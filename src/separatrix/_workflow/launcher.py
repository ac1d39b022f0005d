"""Runs Snakemake in a subprocess, and follows its events."""

import argparse
import json
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from platformdirs import user_cache_path
lazy import psutil

from separatrix import paths
from separatrix._workflow import snakemake_main
from separatrix._workflow.fork_server import ADDRESS_VARIABLE, start_fork_server
from separatrix._workflow.progress import ProgressDisplay
from separatrix._workflow.stale_locks import find_stale_pid_files
from separatrix.errors import StudyError, require

_EVENTS_VARIABLE = "SEPARATRIX_EVENTS"  # the file descriptor that the logger plug-in writes to
_STDERR_TAIL_LINES = 5
# Each job starts a timer that wakes Snakemake's scheduler once per timespan until the run ends.
# With the default of one second, that takes a tenth of a study's time.
_NO_RATE_LIMIT_FLAG = "--max-jobs-per-timespan=1000000/5m"
_EXECUTOR_FLAGS = ("--profile", "--workflow-profile", "--executor", "-e")


@dataclass
class LaunchResult:
    """What Snakemake's events reported."""

    results_directory: Path | None = None  # None unless the whole study was the target
    has_started: bool = False
    job_count: int = 0
    study_errors: list[str] = field(default_factory=list)
    snakemake_errors: list[str] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)


def launch_workflow(
    study_file: Path | None,
    flags: Sequence[str] = (),
    verbose: bool = False,
    study_directory: Path | None = None,
) -> LaunchResult:
    """Run the workflow to its end.

    Parameters
    ----------
    study_file : Path or None
        None for the default study.
    flags : sequence of str
        Arguments for Snakemake.
    verbose : bool
        Show Snakemake's output instead of a progress bar.
    study_directory : Path, optional
        The base of the study's relative paths. By default, the directory of `study_file`.

    Raises
    ------
    StudyError
        If the run fails.
    """
    require(
        os.name == "posix",
        "running a study needs Linux or macOS. On Windows, use the Windows Subsystem for Linux.",
    )
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--directory", "-d", type=Path, default=Path())
    parser.add_argument("--config", "-C", nargs="*", default=[])
    options, run_flags = parser.parse_known_args(flags)
    if _is_local_run(run_flags):
        run_flags.insert(0, _NO_RATE_LIMIT_FLAG)
    # Not passed as --configfile, which Snakemake would also parse, by other YAML rules.
    locations = {"study": study_file, "study_folder": study_directory}
    config = options.config + [
        f"{key}={path.absolute().as_uri()}" for key, path in locations.items() if path
    ]
    base_flags = ["--snakefile", str(paths.HOME / "Snakefile"), f"--directory={options.directory}"]
    if config:
        base_flags += ["--config", *config]
    variables = _get_cache_variables(options.directory)
    if stale_pid_files := find_stale_pid_files(options.directory):
        _run_snakemake(["--unlock", *base_flags], False, variables)
        for pid_file in stale_pid_files:
            pid_file.unlink(missing_ok=True)
    # Started here, so that it imports while Snakemake starts.
    if server := start_fork_server(variables):
        variables[ADDRESS_VARIABLE] = server.address
    try:
        return _run_snakemake([*run_flags, *base_flags], verbose, variables)
    finally:
        if server:
            server.process.kill()
            server.process.communicate()


def _get_cache_variables(working_directory: Path) -> dict[str, str]:
    """Move the caches to the working directory if Snakemake cannot write its own, which it must."""
    with suppress(OSError, RuntimeError):  # RuntimeError: the user has no home directory
        if os.access(user_cache_path("snakemake", ensure_exists=True), os.W_OK):
            return {}
    return {"XDG_CACHE_HOME": str((working_directory / paths.CACHE).absolute())}


def _is_local_run(flags: Sequence[str]) -> bool:
    selects_executor = any(flag.startswith(_EXECUTOR_FLAGS) for flag in flags)
    return not (selects_executor or os.environ.get("SNAKEMAKE_PROFILE"))


def _run_snakemake(flags: list[str], verbose: bool, variables: dict[str, str]) -> LaunchResult:
    read_descriptor, write_descriptor = os.pipe()
    command = [sys.executable, "-P", "-m", snakemake_main.__name__, *flags]
    command += ["--logger", "separatrix", *(["--logger-separatrix-verbose"] if verbose else [])]
    environment = os.environ | variables | {_EVENTS_VARIABLE: str(write_descriptor)}
    result = LaunchResult()
    with (
        TemporaryFile("w+") as stderr,  # what Snakemake prints without its logger
        subprocess.Popen(
            command,
            env=environment,
            pass_fds=[write_descriptor],
            stderr=None if verbose else stderr,
        ) as process,
        os.fdopen(read_descriptor, encoding="utf-8") as events,
        ProgressDisplay() as progress,
    ):
        os.close(write_descriptor)
        try:
            for line in events:
                _handle_event(json.loads(line), result, progress)
        except KeyboardInterrupt:
            _interrupt_process(process)
            events.read()
            raise
        if process.wait() != 0:
            stderr.seek(0)
            stderr_tail = stderr.read().splitlines()[-_STDERR_TAIL_LINES:] or ["Snakemake stopped."]
            errors = result.study_errors or result.snakemake_errors or stderr_tail
            raise StudyError("\n".join(dict.fromkeys(errors)))
    return result


def _interrupt_process(process: subprocess.Popen) -> None:
    """A terminal sends Ctrl-C to every process, but a notebook interrupts only its kernel."""
    try:
        process.wait(0.5)
    except subprocess.TimeoutExpired:
        jobs = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        for job in filter(psutil.Process.is_running, jobs):
            job.terminate()


def _handle_event(event: dict[str, Any], result: LaunchResult, progress: ProgressDisplay) -> None:
    match event:
        case {"cause": cause}:
            result.study_errors.append(cause)
        case {"results": directory}:
            result.results_directory = Path(directory)
        case {"notice": notice}:
            progress.print_line(notice)
        case {"event": "workflow_started"}:
            result.has_started = True
        case {"event": "run_info", "stats": stats}:
            result.job_count = stats["total"]
            progress.start_run(result.job_count)
        case {"event": "job_info", "jobid": job_id, "rule_name": rule, "rule_msg": message}:
            progress.start_job(job_id, message or rule)
        case {"event": "job_finished", "job_id": job_id}:
            progress.finish_job(job_id)
        case {"event": "job_error", "rule_name": rule, "log": log_files}:
            message = f"a job of the rule {rule} died. See {' and '.join(log_files)}."
            result.snakemake_errors.append(message)
        case {"is_error": True, "message": message}:
            result.snakemake_errors.append(message)
        case {"message": message}:
            result.messages.append(message)

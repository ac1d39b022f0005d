"""PID files of the Snakemake processes in a directory, to tell a stale lock from a live one."""

import atexit
import os
import socket
from pathlib import Path

lazy import psutil

from separatrix import paths


def register_pid_file() -> None:
    """Create this process's PID file, which remains only if the process is killed."""
    pid_file = (paths.PID_FILES / f"{socket.gethostname()}.{os.getpid()}").absolute()
    pid_file.parent.mkdir(parents=True, exist_ok=True)
    pid_file.touch()
    atexit.register(pid_file.unlink, missing_ok=True)


def find_stale_pid_files(working_directory: Path) -> list[Path]:
    """Return all PID files if each is of a dead process on this host, and otherwise none."""
    pid_files = list((working_directory / paths.PID_FILES).glob("*"))
    return pid_files if all(map(_is_process_dead, pid_files)) else []


def _is_process_dead(pid_file: Path) -> bool:
    host_name, _, pid = pid_file.name.rpartition(".")
    if host_name != socket.gethostname():
        return False
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True

"""A process that keeps the libraries imported, and forks for each local job.

Importing takes longer than most jobs do. A job shares no state with earlier ones, since users' code
is only imported after the fork.
"""

import gc
import os
import runpy
import secrets
import select
import signal
import socket
import struct
import subprocess
import sys
import traceback
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import NamedTuple, NoReturn
lazy import fcntl

from separatrix._workflow.job_runner import run_job
from separatrix._workflow.process import (
    SIGNAL_STATUS_OFFSET,
    build_python_command,
    tune_garbage_collector,
)
from separatrix._workflow.serialization import deserialize_settings

ADDRESS_VARIABLE = "SEPARATRIX_FORK_SERVER"  # read by fork_client.py
# Imported while no job waits, as when Snakemake plans.
PRELOADED_MODULES = (
    "separatrix.data.loading",
    "autograd",
    "sklearn.ensemble",
    "sklearn.svm",
    "matplotlib.figure",
    "seaborn",
    "separatrix.reporting.plots.registry",
    "separatrix.reporting.html.rendering",
)
# A module of these packages that one job imports is imported before the script's next job.
_SHARED_PACKAGES = {
    "autograd",
    "matplotlib",
    "numba",
    "numpy",
    "pandas",
    "scipy",
    "seaborn",
    "separatrix",
    "sklearn",
}
_MAX_REPORT_BYTES = 2**20
_REAP_INTERVAL_SECONDS = 0.2


class ForkServer(NamedTuple):
    process: subprocess.Popen  # exits when its standard input closes
    address: str


def start_fork_server(variables: Mapping[str, str] = frozendict()) -> ForkServer | None:
    """Start the server with the additional environment `variables`.

    Return None except on Linux, since forking is unsafe elsewhere.
    """
    if sys.platform != "linux":
        return None
    address = f"separatrix-{secrets.token_hex(8)}"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("\0" + address)
        listener.listen(1024)
        command = build_python_command(sys.executable, "-m", __name__, listener.fileno())
        process = subprocess.Popen(
            ["bash", "-c", f"exec env {command}"],
            env={**os.environ, **variables},
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
    return ForkServer(process, address)


def serve_jobs(listener: socket.socket) -> None:
    tune_garbage_collector()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    report_reader, report_writer = socket.socketpair(type=socket.SOCK_DGRAM)
    modules_by_script: dict[str, list[str]] = defaultdict(list)
    pending_modules = list(PRELOADED_MODULES)
    connections_by_pid: dict[int, socket.socket] = {}
    while True:
        _reap_jobs(connections_by_pid)
        timeout = 0 if pending_modules else _REAP_INTERVAL_SECONDS
        readable, _, _ = select.select([listener, report_reader, sys.stdin], [], [], timeout)
        if sys.stdin in readable:
            return
        if report_reader in readable:
            script, *modules = report_reader.recv(_MAX_REPORT_BYTES).decode().split("\n")
            modules_by_script[script] += modules
        elif listener in readable:
            connection, _ = listener.accept()
            if _get_peer_uid(connection) != os.getuid():
                connection.close()
                continue
            with connection.makefile(encoding="utf-8") as stream:
                serialized_spec = stream.readline()
            script = _preload_script(serialized_spec, modules_by_script)
            if (pid := os.fork()) == 0:
                for inherited in (listener, *connections_by_pid.values()):
                    inherited.close()
                _run_forked_job(serialized_spec, connection, script, report_writer)
            connections_by_pid[pid] = connection
        elif pending_modules:
            with suppress(Exception):  # a job that needs the module reports the error
                import_module(pending_modules.pop(0))


def _reap_jobs(connections_by_pid: dict[int, socket.socket]) -> None:
    """Send each ended job's exit status to its client, since a killed job cannot."""
    for pid in list(connections_by_pid):
        ended_pid, wait_status = os.waitpid(pid, os.WNOHANG)
        if ended_pid:
            exit_code = os.waitstatus_to_exitcode(wait_status)
            # A job that succeeds sends its status itself, so 0 means an early exit.
            exit_status = SIGNAL_STATUS_OFFSET - exit_code if exit_code < 0 else exit_code or 1
            with connections_by_pid.pop(pid) as connection, suppress(OSError):
                connection.send(bytes([exit_status]))


def _get_peer_uid(connection: socket.socket) -> int:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    _pid, uid, _gid = struct.unpack("3i", credentials)
    return uid


def _preload_script(serialized_spec: str, modules_by_script: dict[str, list[str]]) -> str:
    """Import what the job's script needs, and return the script's path."""
    script = ""
    with suppress(Exception):  # the job raises the same error, and reports it
        script = str(deserialize_settings(serialized_spec).script)
        runpy.run_path(script)
        for module in modules_by_script.pop(script, []):
            import_module(module)
        if "numba" in sys.modules:
            _initialize_numba()
    gc.freeze()
    return script


@cache
def _initialize_numba() -> None:
    """numba's first function, even a cached one, spends a third of a second on set-up."""
    sys.modules["numba"].njit("int64()")(lambda: 0)


def _run_forked_job(
    serialized_spec: str, connection: socket.socket, script: str, report_writer: socket.socket
) -> NoReturn:
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        _terminate_on_disconnect(connection)
        preloaded = set(sys.modules)
        exit_status = run_job(serialized_spec)
        imported = [
            module
            for module in list(sys.modules)
            if module not in preloaded and module.partition(".")[0] in _SHARED_PACKAGES
        ]
        with suppress(OSError):
            report_writer.send("\n".join([script, *imported]).encode(), socket.MSG_DONTWAIT)
        with suppress(OSError):
            sys.stdout.flush()
        connection.send(bytes([exit_status]))
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)  # the client gets this status only if none was sent above


def _terminate_on_disconnect(connection: socket.socket) -> None:
    """End this process when its client is killed. A watcher thread would make forking unsafe."""
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    fcntl.fcntl(connection, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(connection, fcntl.F_SETFL, fcntl.fcntl(connection, fcntl.F_GETFL) | os.O_ASYNC)
    already_closed, _, _ = select.select([connection], [], [], 0)
    if already_closed:
        signal.raise_signal(signal.SIGIO)


if __name__ == "__main__":
    serve_jobs(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)

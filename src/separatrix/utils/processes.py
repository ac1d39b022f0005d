"""Process pools whose workers start quickly and count towards the caller's resource usage."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor


def create_process_pool[*Arguments](
    process_count: int, initializer: Callable[[*Arguments], object], *arguments: *Arguments
) -> ProcessPoolExecutor:
    """Create a pool whose workers are direct children of the calling process.

    Python's default start method, forkserver, makes each worker import the libraries again. Its
    workers are also children of the server, so `RUSAGE_CHILDREN` omits their processor time.
    Forking is safe only on Linux; other platforms spawn.

    Parameters
    ----------
    process_count : int
        Number of workers. They start at the first task, when no other thread may be running.
    initializer : callable
        Called once in each worker, with `arguments`.
    *arguments
        Inherited by forked workers, and pickled for spawned ones.

    Returns
    -------
    ProcessPoolExecutor
        Its workers' processor time is counted once it has shut down.
    """
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    return ProcessPoolExecutor(process_count, context, _initialize_worker, (initializer, arguments))


def _initialize_worker(initializer: Callable[..., object], arguments: tuple) -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    initializer(*arguments)


def _exit_with_parent() -> None:
    """Without this, the workers of a killed job would block on the task queue forever."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)

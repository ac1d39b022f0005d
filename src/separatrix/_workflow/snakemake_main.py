"""Snakemake's command line, with a faster start and exit."""

import signal
import threading

lazy from snakemake.cli import main

from separatrix._workflow.process import tune_garbage_collector

if __name__ == "__main__":
    tune_garbage_collector()
    # asyncio replaces Python's default handler, and restores it, in each of thousands of calls.
    signal.signal(signal.SIGINT, lambda *arguments: signal.default_int_handler(*arguments))
    try:
        main()
    finally:
        # The scheduler leaves timers running, which would delay the exit.
        for thread in threading.enumerate():
            if isinstance(thread, threading.Timer):
                thread.cancel()

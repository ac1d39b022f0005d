"""Timing helpers, and the formatting of Markdown result tables."""

import statistics
import time

_DEFAULT_ROUND_COUNT = 5
_DEFAULT_TIMEOUT = 20  # seconds


def time_interleaved(functions, round_count=_DEFAULT_ROUND_COUNT, timeout=_DEFAULT_TIMEOUT):
    """Call each function once per round. No round starts after `timeout` seconds.

    Returns the median wall-clock seconds and the last result, each by the keys of `functions`.
    """
    durations = {name: [] for name in functions}
    results = {}
    deadline = time.perf_counter() + timeout
    for _ in range(round_count):
        for name, function in functions.items():
            start = time.perf_counter()
            results[name] = function()
            durations[name].append(time.perf_counter() - start)
        if time.perf_counter() > deadline:
            break
    return {name: statistics.median(seconds) for name, seconds in durations.items()}, results


def time_once(function):
    """Return the wall-clock seconds and the result of one call."""
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def measure_min_cpu_time(function, round_count=_DEFAULT_ROUND_COUNT, timeout=3):
    """Return the minimum CPU seconds and the last result. `timeout` applies after two calls."""
    durations = []
    while len(durations) < round_count and (len(durations) < 2 or sum(durations) < timeout):
        start = time.process_time()
        result = function()
        durations.append(time.process_time() - start)
    return min(durations), result


def print_heading(title, *columns):
    print(f"\n### {title}\n")
    print_row(*columns)
    print("|---" * len(columns) + "|", flush=True)


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def format_duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def format_ratio(ratio):
    return f"{ratio:.1f}×" if ratio >= 0.95 else f"{ratio:.2f}×"

"""Estimates the memory and time that a job requests on a cluster."""

from collections.abc import Iterable
from pathlib import Path

_BASE_MEMORY_MB = 800  # the interpreter and its libraries
_MEMORY_MB_PER_INPUT = 2
_BYTES_PER_CELL = 8
_BASE_MINUTES = 5
_MAX_MINUTES = 24 * 60
_LAST_ATTEMPT = 3  # as in profiles/slurm
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip", ".xlsx", ".parquet")


def estimate_cell_count(files: Iterable[Path]) -> float:
    """Estimate rows × encoded columns from the sizes of data files that are not yet read."""
    return sum(
        file.stat().st_size * (1.5 if file.suffix.lower() in _COMPRESSED_SUFFIXES else 0.3)
        for file in files
        if file.exists()
    )


def estimate_memory_mb(cells_in_memory: float, input_count: int, attempt: int) -> int:
    """Each retry doubles the request."""
    matrix_mb = cells_in_memory * _BYTES_PER_CELL / 2**20
    memory_mb = int(_BASE_MEMORY_MB + _MEMORY_MB_PER_INPUT * input_count + matrix_mb)
    return memory_mb * 2 ** (attempt - 1)


def estimate_runtime_minutes(compute_minutes: float, attempt: int) -> int:
    """Each retry doubles the request."""
    return min(_MAX_MINUTES, int(_BASE_MINUTES + compute_minutes) * 2 ** (attempt - 1))


def fits_in_group(compute_minutes: float, group_size: int) -> bool:
    """Tell whether `group_size` such jobs in sequence stay below the limit, even when retried."""
    return group_size * estimate_runtime_minutes(compute_minutes, _LAST_ATTEMPT) < _MAX_MINUTES

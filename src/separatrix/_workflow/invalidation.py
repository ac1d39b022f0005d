"""Decides by content whether a job is stale, and overrides Snakemake's comparison of mtimes."""

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from separatrix.utils.manifest import JobManifest, hash_path, hash_strings

if TYPE_CHECKING:
    from separatrix._workflow.snakemake_adapter import SnakemakeAdapter

_OLDEST_MTIME = 1.0  # Snakemake reads 0 as unknown


class InvalidationChecker:
    """Checks the jobs of one planning pass, during which no file changes.

    Attributes
    ----------
    unverified_outputs : set of Path
        Outputs of checked jobs that do not match a manifest, and so may hold a user's edits.
    """

    def __init__(self, results_directory: Path, snakemake: SnakemakeAdapter) -> None:
        self.unverified_outputs: set[Path] = set()
        self._results_directory = results_directory
        self._snakemake = snakemake
        self._hash_path = cache(hash_path)

    def check_job(
        self,
        manifest: JobManifest | None,
        fingerprint: dict[str, str],
        inputs: Iterable[Path],
        outputs: Sequence[Path],
    ) -> list[str]:
        """Force the job if it is stale, and return what changed since it last ran."""
        changes = self._find_changes(manifest, fingerprint, inputs) if manifest else ["outputs"]
        if "outputs" in changes:
            self.unverified_outputs.update(outputs)
        existing_outputs = [path for path in outputs if path.exists()]
        if changes:
            self._snakemake.force_outputs(existing_outputs)
        # Copying or touching files loses the order in which they were built.
        self._set_mtime(existing_outputs, manifest.finish_time if manifest else _OLDEST_MTIME)
        return changes if manifest else []

    def check_download(self, path: Path, sha256: str | None) -> None:
        """Force the download of a damaged file."""
        if path.exists():
            if self._hash_path(path) != sha256:
                self._snakemake.force_outputs([path])
            self._set_mtime([path], _OLDEST_MTIME)

    def ignore_mtime(self, path: Path) -> None:
        """For a user's file: only its content can make a job stale."""
        self._snakemake.override_mtime([path], _OLDEST_MTIME)

    def _find_changes(
        self, manifest: JobManifest, fingerprint: dict[str, str], inputs: Iterable[Path]
    ) -> list[str]:
        current = fingerprint | {"inputs": hash_strings(map(self._hash_path, inputs))}
        changes = [key for key in current if current[key] != manifest.fingerprint.get(key)]
        outputs_match = all(
            self._hash_path(self._results_directory / path) == sha256
            for path, sha256 in manifest.output_hashes.items()
        )
        return changes if outputs_match else [*changes, "outputs"]

    def _set_mtime(self, outputs: Sequence[Path], mtime: float) -> None:
        self._snakemake.override_mtime(outputs, mtime)
        if self._snakemake.is_dry_run:
            return
        for output in outputs:
            # Snakemake dates a directory by this file.
            for path in (output, output / ".snakemake_timestamp"):
                with suppress(OSError):
                    if has_future_mtime(path):
                        os.utime(path)


def has_future_mtime(path: Path) -> bool:
    """Snakemake fails a job with such an input, since its outputs are then older."""
    return path.exists() and path.stat().st_mtime > time.time()

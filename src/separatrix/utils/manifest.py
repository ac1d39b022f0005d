"""A job's manifest: hashes of what its outputs were built from, and of the outputs themselves."""

import hashlib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from separatrix import paths
from separatrix.utils.io import compute_sha256, read_json, write_json

# Snakemake and file browsers create these inside output directories.
_IGNORED_FILE_NAMES = {".snakemake_timestamp", ".DS_Store", "Thumbs.db", "desktop.ini"}


@dataclass(frozen=True)
class JobManifest:
    """The record of a finished job, stored under results/<name>/receipts/.

    Attributes
    ----------
    output_hashes : dict of str to str
        The SHA-256 of each output file, by its path under results/<name>/.
    fingerprint : dict of str to str
        One hash for each of "settings", "code", "libraries" and "inputs".
    finish_time : float
        Seconds since the epoch.
    owner : str
        The study file.
    """

    output_hashes: dict[str, str]
    fingerprint: dict[str, str]
    finish_time: float
    owner: str

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """Return None if the file is missing or damaged, which makes its job stale."""
        try:
            stored = read_json(path)
            return cls(stored["outputs"], stored["key"], stored["finished"], stored["owner"])
        except OSError, ValueError, TypeError, KeyError:
            return None

    def write(self, path: Path) -> None:
        stored = {
            "outputs": self.output_hashes,
            "key": self.fingerprint,
            "finished": self.finish_time,
            "owner": self.owner,
        }
        write_json(path, stored)


def read_manifests(results_directory: Path) -> dict[str, JobManifest]:
    """Return the readable manifests of a study, by job name."""
    directory = results_directory / paths.MANIFESTS
    return {
        path.relative_to(directory).as_posix().removesuffix(".json"): manifest
        for path in directory.rglob("[!.]*.json")
        if (manifest := JobManifest.read(path))
    }


def find_outputs_newer_than_answer(manifests: Mapping[str, JobManifest]) -> set[str]:
    """Return the models and tables that were built after the answer, which describes them all."""
    answer_times = [
        manifest.finish_time
        for manifest in manifests.values()
        if paths.ANSWERS in manifest.output_hashes
    ]
    answer_time = max(answer_times, default=math.inf)
    return {
        path
        for manifest in manifests.values()
        if manifest.finish_time > answer_time
        for path in manifest.output_hashes
        if path.startswith(("models/", "tables/"))
    }


def list_files(path: Path) -> list[Path]:
    """List a file itself, or all files under a directory. Symbolic links are not followed."""
    if path.is_symlink():
        return [path]
    if not path.is_dir():
        return [path] if path.exists() else []
    children = (child for child in sorted(path.iterdir()) if child.name not in _IGNORED_FILE_NAMES)
    return [*list_files(child) for child in children]


def hash_path(path: Path) -> str:
    """Hash the content of a file or directory."""
    if path.is_dir():
        return hash_strings(map(hash_path, list_files(path)))
    return compute_sha256(path) if path.is_file() else "missing"


def hash_strings(strings: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(strings).encode()).hexdigest()

"""Starts a results directory from a copy of another, so that unchanged jobs do not run again."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

from separatrix import paths
from separatrix.utils.io import write_atomically
from separatrix.utils.manifest import hash_path, read_manifests


def copy_latest_results(destination: Path, name_pattern: str, owner: str) -> None:
    """Fill a new `destination` from the last finished sibling whose name matches `name_pattern`.

    Any source is safe, since a copied job counts as finished only if its fingerprint matches.
    """
    answer_files = [
        file
        for file in destination.parent.glob(f"*/{paths.ANSWERS}")
        if re.fullmatch(name_pattern, file.parent.name)
    ]
    if destination.exists() or not answer_files:
        return
    source = max(answer_files, key=lambda file: file.stat().st_mtime).parent
    for job_name, manifest in read_manifests(source).items():
        hashes = manifest.output_hashes
        # With the other study's answer, the directory would open as a finished study.
        if paths.ANSWERS in hashes or any(hash_path(source / p) != hashes[p] for p in hashes):
            continue
        # The manifest goes first: a run refuses to replace a file that no manifest covers.
        replace(manifest, owner=owner).write(destination / paths.MANIFEST.format(job=job_name))
        for path in hashes:
            with write_atomically(destination / path) as partial_path:
                shutil.copyfile(source / path, partial_path)

"""Keeps a run from deleting or replacing files that it did not write, or that its study reads."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from separatrix import paths
from separatrix.errors import require
from separatrix.utils.io import sanitize_file_name
from separatrix.utils.manifest import hash_path, list_files, read_manifests

_DEFAULT_STUDY_OWNER = "the default study"


class OutputOwnership:
    """A results directory, with the manifests of all jobs that have written to it.

    Parameters
    ----------
    results_directory : Path
    study_file : Path or None
        None for the default study.
    source_files : iterable of Path
        The data files that the study reads.
    """

    def __init__(
        self, results_directory: Path, study_file: Path | None, source_files: Iterable[Path]
    ) -> None:
        self._directory = results_directory
        self._source_files = {path.resolve() for path in source_files}
        self.owner = get_owner(study_file)
        self.manifests = read_manifests(results_directory)
        # If two jobs have written a file, the later one decides.
        oldest_first = sorted(self.manifests.items(), key=lambda item: item[1].finish_time)
        self._writers = {
            results_directory / path: (job_name, sha256)
            for job_name, manifest in oldest_first
            for path, sha256 in manifest.output_hashes.items()
        }

    def check_outputs(self, outputs: Iterable[Path]) -> None:
        """Refuse to plan if `outputs` would replace files that are not this study's.

        This must come first, since Snakemake deletes a job's outputs before it starts the job.
        """
        for owner in {manifest.owner for manifest in self.manifests.values()} - {self.owner}:
            # A study file that was moved or renamed keeps its results.
            require(
                owner != _DEFAULT_STUDY_OWNER and not Path(owner).exists(),
                f"{self._directory} holds the results of {owner}. Give this study another `name`, "
                "or delete that directory.",
            )
        source_names = {path.name for path in self._source_files}
        for output in outputs:
            for file in list_files(output):
                require(
                    file.name not in source_names or file.resolve() not in self._source_files,
                    f"the study reads {file}, and would overwrite it. "
                    f"Move it out of {self._directory}.",
                )
                is_generated = file in self._writers and not file.is_symlink()
                replaced = "it" if file == output else f"all of {output}"
                require(
                    is_generated or self._is_internal(file),
                    f"{file} is not from this study, which would replace {replaced}. "
                    "Move that file, or give the study another `name`.",
                )

    def back_up_edited_files(self, outputs: Iterable[Path]) -> Iterator[tuple[Path, Path]]:
        """Copy each edited result to edited/, and yield it with the path of its copy."""
        for file in filter(self._is_edited, (*list_files(output) for output in outputs)):
            base = self._directory / paths.EDITED / file.relative_to(self._directory)
            candidates = (base.with_stem(f"{base.stem}-{number}") for number in count(1))
            backup = next(path for path in candidates if not path.exists())
            backup.parent.mkdir(parents=True, exist_ok=True)
            yield file, shutil.copyfile(file, backup)

    def remove_obsolete_files(self, outputs_by_job: dict[str, list[Path]]) -> None:
        """Delete what earlier runs wrote and no job of the study writes now."""
        current_outputs = {*outputs for outputs in outputs_by_job.values()}
        for job_name, manifest in self.manifests.items():
            written = [self._directory / path for path in manifest.output_hashes]
            obsolete = [path for path in written if not _is_among(path, current_outputs)]
            # A removed job's manifest covers its files until another job has rewritten them.
            is_manifest_needed = job_name in outputs_by_job or any(
                self._writers[path][0] == job_name
                for path in written
                if _is_among(path, current_outputs) and path.exists()
            )
            if not is_manifest_needed:
                records = (paths.MANIFEST.format(job=job_name), paths.LOG.format(job=job_name))
                obsolete += [self._directory / record for record in records]
            for file in obsolete:
                self._remove_unless_edited(file)

    def _remove_unless_edited(self, file: Path) -> None:
        if file.resolve() in self._source_files or self._is_edited(file):
            return
        file.unlink(missing_ok=True)
        (file.parent / ".snakemake_timestamp").unlink(missing_ok=True)
        with suppress(OSError):  # the directory still has other files
            file.parent.rmdir()

    def _is_internal(self, file: Path) -> bool:
        top_directory = file.relative_to(self._directory).parts[0]
        is_bookkeeping = top_directory in (paths.WORK, paths.MANIFESTS, paths.TIMINGS)
        return bool(self.manifests) and is_bookkeeping

    def _is_edited(self, file: Path) -> bool:
        if file not in self._writers or self._is_internal(file):
            return False
        has_content = file.is_file() and file.stat().st_size > 0
        return has_content and hash_path(file) != self._writers[file][1]


def get_results_directory(study_name: str) -> Path:
    return Path("results", sanitize_file_name(study_name))


def get_owner(study_file: Path | None) -> str:
    """Return the name by which manifests record a study file. None is the default study."""
    if study_file is None or study_file.resolve() == paths.DEFAULT_STUDY:
        return _DEFAULT_STUDY_OWNER
    return os.path.relpath(study_file)


def _is_among(file: Path, outputs: Collection[Path]) -> bool:
    """An output is a file, or a directory of files."""
    return file in outputs or file.parent in outputs

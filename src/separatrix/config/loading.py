"""Loads a study from its files and overrides."""

from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from separatrix import paths
from separatrix.config.resolution import resolve_study
from separatrix.config.study import StudyConfig
from separatrix.config.yaml_loader import coerce_types, merge_configs, read_study_file
from separatrix.errors import error_context


def load_study(
    files: Sequence[Path],
    overrides: dict[str, Any] | None = None,
    base_directory: Path | None = None,
    require_files: bool = True,
) -> StudyConfig:
    """Load, merge and validate a study.

    Parameters
    ----------
    files : sequence of Path
        Study files; later ones override earlier ones. With no file, `overrides` is the whole study
        if it has `datasets`, and otherwise applies to the default study.
    overrides : dict, optional
        Applied last. Numbers and booleans may be given as strings.
    base_directory : Path, optional
        What the study's relative paths refer to. By default, the directory of the first file.
    require_files : bool
        Whether local data files must exist already.

    Returns
    -------
    StudyConfig

    Raises
    ------
    StudyError
        With the file name and the key at the start of the message.
    """
    overrides = coerce_types(overrides or {})
    if not files and "datasets" in overrides:
        with error_context("config"):
            return resolve_study(overrides, "default", Path.cwd(), require_files)
    files = files or [paths.DEFAULT_STUDY]
    contents = []
    for file in files:
        with error_context(file.name):
            contents.append(read_study_file(file))
    first_file = files[0].absolute()
    with error_context(first_file.name):
        name = get_default_name(first_file)
        content = reduce(merge_configs, [*contents, overrides])
        return resolve_study(content, name, base_directory or first_file.parent, require_files)


def get_default_name(study_file: Path) -> str:
    """Return the name of a study whose file has no `name`."""
    return "default" if study_file.stem == "config" else study_file.stem

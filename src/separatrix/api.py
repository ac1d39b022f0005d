"""Runs a study from Python, through the same workflow as the command."""

import hashlib
import inspect
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from separatrix import paths
from separatrix._workflow.launcher import LaunchResult, launch_workflow
from separatrix._workflow.output_ownership import get_owner, get_results_directory
from separatrix._workflow.result_reuse import copy_latest_results
from separatrix.config.loading import get_default_name
from separatrix.config.parsing import check_name
from separatrix.config.resolution import STUDY_KEYS
from separatrix.config.yaml_loader import is_study_file, merge_configs, read_study_file
from separatrix.errors import StudyError, error_context, require
from separatrix.results import Results
from separatrix.utils.io import sanitize_file_name, write_atomically, write_text

type SerializedFrames = dict[str, bytes]  # Parquet content, by file name

_HASH_LENGTH = 8
_MAX_PREFIX_LENGTH = 80  # leaves room in a name for two hashes


def run(data: Any, *, cores: int | None = None, verbose: bool = False, **settings: Any) -> Results:
    """Run a classifier study under results/ in the working directory, rebuilding what is stale.

    Parameters
    ----------
    data : DataFrame, str, Path or dict
        A table as a data frame or a file; or a whole study, as a YAML file or a dict.
    cores : int, optional
        By default all.
    verbose : bool, default=False
        Show Snakemake's output instead of a progress bar.
    **settings
        Keys of a study, such as `name`, `models`, `costs` and `validation`. With a table, also
        those of its dataset, of which `target` is required. A data frame can stand for any file,
        and a scikit-learn estimator for a model. Without `name`, each set of settings gets its own
        directory, which reuses the unchanged jobs of the last call on the same data.

    Returns
    -------
    Results

    Raises
    ------
    StudyError
        If the input is wrong, a job dies or a check fails. A model that fails is a result.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> frame = load_wine(as_frame=True).frame
    >>> results = separatrix.run(frame, target="target", models=["logistic"], costs=[])
    >>> results.model().predict(frame.head(2)).prediction.tolist()
    ['0', '0']
    """
    flags = [] if cores is None else ["--cores", str(cores)]
    if isinstance(data, str | os.PathLike) and is_study_file(Path(data).expanduser()):
        launch = _run_study_file(Path(data).expanduser(), settings, flags, verbose)
    elif isinstance(data, Mapping):
        launch = _run_study_mapping(merge_configs(dict(data), settings), flags, verbose)
    else:
        launch = _run_study_mapping(_build_table_study(data, settings), flags, verbose)
    assert launch.results_directory
    results = Results(launch.results_directory)
    results._is_trusted = True
    return results


def _run_study_file(
    study_file: Path, settings: dict[str, Any], flags: list[str], verbose: bool
) -> LaunchResult:
    frames: SerializedFrames = {}
    frame_directory = Path.cwd() / paths.STATE / paths.FRAMES
    overrides = _to_json_value(settings, frames, frame_directory)
    _write_frames(frames, frame_directory)
    if overrides and not overrides.get("name"):
        with error_context(study_file.name):
            prefix = str(read_study_file(study_file).get("name") or get_default_name(study_file))
        overrides["name"] = _append_settings_hash(prefix, overrides)
        _reuse_earlier_results(overrides["name"], prefix, study_file)
    if overrides:
        overrides_file = _get_generated_study_path(_hash_json(overrides))
        _write_study(overrides_file, overrides)
        flags = [*flags, "--configfile", str(overrides_file)]
    return launch_workflow(study_file, flags, verbose)


def _run_study_mapping(study: dict[str, Any], flags: list[str], verbose: bool) -> LaunchResult:
    if study.get("name"):
        name = str(study["name"])
        check_name(name)
    else:
        content = _to_json_value(study, {}, Path())
        prefix = _derive_name_from_data(content.get("datasets"))
        name = _append_settings_hash(prefix, content)
        _reuse_earlier_results(name, prefix, _get_generated_study_path(name))
    frames: SerializedFrames = {}
    frame_directory = get_results_directory(name) / paths.FRAMES
    study_file = _get_generated_study_path(name)
    _write_study(study_file, _to_json_value(study | {"name": name}, frames, frame_directory))
    _write_frames(frames, frame_directory)
    launch = launch_workflow(study_file, flags, verbose, Path.cwd())
    for frame_file in frame_directory.glob("frame-*.parquet"):
        if frame_file.name not in frames:
            frame_file.unlink()
    return launch


def _build_table_study(table: Any, settings: dict[str, Any]) -> dict[str, Any]:
    is_frame = isinstance(table, pd.DataFrame)
    require(
        is_frame or isinstance(table, str | os.PathLike),
        f"data must be a DataFrame, path or dict, got {type(table).__name__}.",
    )
    file_stem = "" if is_frame else re.split(r"[:/]", str(table))[-1].partition(".")[0]
    dataset_settings = {key: value for key, value in settings.items() if key not in STUDY_KEYS}
    study_settings = {key: value for key, value in settings.items() if key in STUDY_KEYS}
    # A small grid, since most users who start from a table want the model comparison.
    grid = {"costs": ["softmax", "hinge"], "optimizers": ["gd", "adam", "lbfgs"]}
    datasets = {file_stem or "data": {"source": table} | dataset_settings}
    return grid | study_settings | {"datasets": datasets}


def _derive_name_from_data(datasets: Any) -> str:
    require(isinstance(datasets, dict) and datasets, "`datasets` is required, as a dict.")
    sources = {
        name: [dataset.get("source"), dataset.get("target")]
        for name, dataset in datasets.items()
        if isinstance(dataset, dict)
    }
    prefix = next(iter(datasets)) if len(datasets) == 1 else "study"
    return f"{prefix[:_MAX_PREFIX_LENGTH]}-{_hash_json(sources)[:_HASH_LENGTH]}"


def _append_settings_hash(prefix: str, settings: dict[str, Any]) -> str:
    """Name an unnamed call, so that a call with other settings cannot replace its results."""
    name = f"{prefix}-{_hash_json(settings)[:_HASH_LENGTH]}"
    check_name(name)
    return name


def _reuse_earlier_results(name: str, prefix: str, study_file: Path) -> None:
    name_pattern = rf"{re.escape(sanitize_file_name(prefix))}(-[0-9a-f]{{{_HASH_LENGTH}}})?"
    copy_latest_results(get_results_directory(name), name_pattern, get_owner(study_file))


def _to_json_value(value: Any, frames: SerializedFrames, frame_directory: Path) -> Any:
    """Convert a setting to its form in a study file. Data frames are added to `frames`."""
    if isinstance(value, pd.DataFrame):
        content = _serialize_frame(value)
        file_name = f"frame-{hashlib.sha256(content).hexdigest()[:16]}.parquet"
        frames[file_name] = content
        return str(frame_directory / file_name)
    if hasattr(value, "get_params") and not isinstance(value, type):
        value = _describe_estimator(value)
    if isinstance(value, Mapping):
        return {
            str(key): _to_json_value(item, frames, frame_directory) for key, item in value.items()
        }
    if isinstance(value, list | tuple | range | np.ndarray | pd.Index):
        return [_to_json_value(item, frames, frame_directory) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    require(
        value is None or isinstance(value, str | int | float),
        f"{value!r} cannot be a setting, since jobs run in separate processes. Put your code "
        "in a file, and name it under `plugins` or `estimator`.",
    )
    return value


def _describe_estimator(estimator: Any) -> dict[str, Any]:
    """Return the `models` entry of an estimator: its import path and non-default parameters."""
    estimator_class = type(estimator)
    require(
        estimator_class.__module__ != "__main__",
        f"jobs run in separate processes, and cannot import {estimator_class.__name__} from "
        "__main__. Move it to a file.",
    )
    signature = inspect.signature(estimator_class)
    defaults = {name: parameter.default for name, parameter in signature.parameters.items()}
    params = {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if repr(value) != repr(defaults.get(name))
    }
    import_path = f"{estimator_class.__module__}.{estimator_class.__name__}"
    return {"estimator": import_path, "params": params}


def _serialize_frame(frame: pd.DataFrame) -> bytes:
    require(frame.size, f"the data frame is empty: its shape is {frame.shape}.")
    frame = frame.rename(columns=str)
    for name in frame.columns[frame.columns.duplicated()]:
        raise StudyError(f"the data frame has two columns named '{name}'. Rename one.")
    object_columns = [name for name, dtype in frame.dtypes.items() if dtype == "object"]
    return frame.astype(dict.fromkeys(object_columns, "str")).to_parquet(index=False)


def _write_frames(frames: SerializedFrames, directory: Path) -> None:
    for file_name, content in frames.items():
        with write_atomically(directory / file_name) as partial_path:
            partial_path.write_bytes(content)


def _get_generated_study_path(name: str) -> Path:
    return paths.GENERATED_STUDIES / f"{name}.json"


def _write_study(study_file: Path, study: dict[str, Any]) -> None:
    write_text(study_file, json.dumps(study, ensure_ascii=False, indent=1))


def _hash_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()

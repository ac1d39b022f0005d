"""Runs one script as a job. Its outputs are moved into place after its manifest is written."""

import faulthandler
import os
import runpy
import shutil
import sys
import time
import traceback
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any
lazy import resource

from separatrix._workflow.process import tune_garbage_collector
from separatrix._workflow.serialization import deserialize_settings
from separatrix.errors import StudyError, format_exception, is_out_of_disk
from separatrix.utils.io import get_partial_path, write_json, write_text
from separatrix.utils.manifest import JobManifest, hash_path, hash_strings, list_files

type NamedPaths = dict[str, Any]  # each value is a Path or a list of them

# An exit status reaches Snakemake even if no file can be written. The values are from sysexits.h.
OUT_OF_MEMORY_STATUS = 71
OUT_OF_DISK_STATUS = 74


@dataclass(frozen=True)
class Job:
    """The argument of a script's `main`.

    Attributes
    ----------
    input, output, params : SimpleNamespace
        The rule's named entries. A file is a Path.
    threads : int
    sha256 : dict of str to str
        The hash of each data file that the job reads, by its name in `input`.
    """

    input: Any
    output: Any
    params: Any
    threads: int
    sha256: dict[str, str]


@dataclass(frozen=True)
class JobSpec:
    """Everything that a process needs to run one job."""

    name: str  # such as train/iris/softmax-gd
    script: Path
    inputs: NamedPaths
    source_files: dict[str, Path]  # relative to `study_directory`, as in the study file
    outputs: NamedPaths
    params: dict[str, Any]
    threads: int
    fingerprint: dict[str, str]
    owner: str
    study_directory: Path
    results_directory: Path
    log_file: Path
    failure_file: Path
    error_prefix: str


def flatten_paths(named_paths: NamedPaths) -> list[Path]:
    entries = (named_paths[name] for name in sorted(named_paths))
    return [*(entry if isinstance(entry, list) else [entry]) for entry in entries]


def map_paths(function: Any, named_paths: NamedPaths) -> NamedPaths:
    return {
        name: list(map(function, entry)) if isinstance(entry, list) else function(entry)
        for name, entry in named_paths.items()
    }


def run_job(serialized_spec: str) -> int:
    """Run the job of a serialized `JobSpec`, and return its exit status."""
    tune_garbage_collector()
    start_time = time.perf_counter()
    spec: JobSpec = deserialize_settings(serialized_spec)
    try:
        spec.failure_file.unlink(missing_ok=True)  # of an earlier attempt
        _redirect_output(spec.log_file)
        faulthandler.enable()
        # A study's paths and modules are relative to its file.
        os.chdir(spec.study_directory)
        sys.path.append(str(spec.study_directory))
        _remove_partial_outputs(spec)
        input_hash = _run_script(spec)
        seconds = round(time.perf_counter() - start_time, 3)
        _commit_outputs(spec, input_hash, seconds)
        print(f"{spec.name}: done in {seconds} s", flush=True)
        return 0
    except Exception as error:
        return _report_error(spec, error)
    finally:
        _remove_partial_outputs(spec)


def _redirect_output(file: Path) -> None:
    with file.open("w") as stream:
        os.dup2(stream.fileno(), sys.stdout.fileno())
        os.dup2(stream.fileno(), sys.stderr.fileno())


def _report_error(spec: JobSpec, error: Exception) -> int:
    """Record the cause in the log and the failure file, and return the job's exit status."""
    if is_out_of_disk(error):
        _redirect_output(Path(os.devnull))  # a failed flush at exit would replace the status
        return OUT_OF_DISK_STATUS
    try:
        cause = f"{spec.error_prefix}{error}"
        if not isinstance(error, StudyError | OSError):
            traceback.print_exception(error)
            cause = f"{spec.name} failed with {format_exception(error)}. See {spec.log_file}."
        if isinstance(error, MemoryError):
            return OUT_OF_MEMORY_STATUS
        write_text(spec.failure_file, cause)
        print(cause, file=sys.stderr, flush=True)
    except OSError as write_error:
        if is_out_of_disk(write_error):
            return _report_error(spec, write_error)
        raise
    return 1


def _run_script(spec: JobSpec) -> str:
    """Let the script write partial outputs, and return the hash of the inputs that it read."""
    source_hashes = {role: hash_path(path) for role, path in sorted(spec.source_files.items())}
    input_hashes = [*source_hashes.values(), *map(hash_path, flatten_paths(spec.inputs))]
    partial_outputs = map_paths(get_partial_path, spec.outputs)
    del partial_outputs["timing"], partial_outputs["manifest"]
    job = Job(
        input=SimpleNamespace(spec.inputs | spec.source_files),
        output=SimpleNamespace(partial_outputs),
        params=SimpleNamespace(spec.params),
        threads=spec.threads,
        sha256=source_hashes,
    )
    runpy.run_path(str(spec.script))["main"](job)
    return hash_strings(input_hashes)


def _commit_outputs(spec: JobSpec, input_hash: str, seconds: float) -> None:
    timing_file = get_partial_path(spec.outputs["timing"])
    write_json(timing_file, _measure_resource_usage() | {"seconds": seconds})
    manifest_file = spec.outputs["manifest"]
    outputs = [path for path in flatten_paths(spec.outputs) if path != manifest_file]
    output_hashes = {}
    for output in outputs:
        partial = get_partial_path(output)
        for file in list_files(partial):
            final_path = output / file.relative_to(partial)
            output_hashes[str(final_path.relative_to(spec.results_directory))] = hash_path(file)
    fingerprint = spec.fingerprint | {"inputs": input_hash}
    # The file system's clock is the one that all nodes of a cluster share.
    finish_time = timing_file.stat().st_mtime
    JobManifest(output_hashes, fingerprint, finish_time, spec.owner).write(manifest_file)
    for output in outputs:
        get_partial_path(output).replace(output)


def _remove_partial_outputs(spec: JobSpec) -> None:
    for partial in map(get_partial_path, flatten_paths(spec.outputs)):
        shutil.rmtree(partial, ignore_errors=True)
        partial.unlink(missing_ok=True)


def _measure_resource_usage() -> dict[str, float]:
    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    rss_units_per_mb = 2**20 if sys.platform == "darwin" else 2**10
    return {
        "cpu_seconds": round(sum(usage.ru_utime + usage.ru_stime for usage in usages), 3),
        "peak_mb": max(usage.ru_maxrss for usage in usages) // rss_units_per_mb,
    }

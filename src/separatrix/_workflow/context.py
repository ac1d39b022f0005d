"""The state that all rules of one workflow share."""

import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from separatrix import paths
from separatrix._workflow.conda_environment import link_package
from separatrix._workflow.invalidation import InvalidationChecker
from separatrix._workflow.output_ownership import OutputOwnership, get_results_directory
from separatrix._workflow.process import build_python_command
from separatrix.config.sources import DataSource
from separatrix.config.study import StudyConfig

if TYPE_CHECKING:
    from separatrix._workflow.snakemake_adapter import SnakemakeAdapter


@dataclass
class WorkflowContext:
    """A study, and the Snakemake process that plans it."""

    study: StudyConfig
    study_file: Path | None
    rules: Any  # Snakemake's `rules`
    snakemake: SnakemakeAdapter
    log_info: Callable[[str], None]
    exit_with_error: Callable[[Exception], NoReturn]  # without a traceback
    uses_conda: bool
    is_module: bool
    is_main_process: bool  # false in a cluster job, which parses the workflow too
    # For each rule, a function that lists its jobs' names and outputs.
    job_listers: list[Callable[[], Iterable[tuple[str, list[Path]]]]] = field(default_factory=list)

    @cached_property
    def results_directory(self) -> Path:
        return get_results_directory(self.study.name)

    @cached_property
    def ownership(self) -> OutputOwnership:
        source_files = map(self.locate_source, self.study.sources)
        return OutputOwnership(self.results_directory, self.study_file, source_files)

    @cached_property
    def invalidation(self) -> InvalidationChecker:
        return InvalidationChecker(self.results_directory, self.snakemake)

    @cached_property
    def outputs_by_job(self) -> dict[str, list[Path]]:
        """The outputs of every job of the study, whatever the targets of this run."""
        return dict([*list_jobs() for list_jobs in self.job_listers])

    def locate_source(self, source: DataSource) -> Path:
        """Return the path of a data file, as seen from the working directory."""
        path = source.get_path()
        if source.is_url or path.is_absolute():
            return path
        return Path(os.path.relpath((self.study.base_directory / path).resolve()))

    def build_job_command(self, *arguments: object) -> str:
        """Return a shell command that passes `arguments` to the jobs' Python."""
        if self.uses_conda:
            return build_python_command("python", *arguments, import_path=link_package())
        return build_python_command(sys.executable, *arguments)

    def build_download_command(self, source: DataSource) -> str:
        script = paths.HOME / "scripts" / "fetch.py"
        job_name = "fetch" / source.get_path().relative_to(paths.DOWNLOADS)
        failure_file = self.results_directory / paths.FAILURES / job_name
        return self.build_job_command(script, source.source, source.sha256, failure_file)

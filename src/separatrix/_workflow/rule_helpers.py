"""What all rules share: their manifest and log, their staleness check, and their command."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Formatter
from types import SimpleNamespace
from typing import Any, Literal

from separatrix import paths
from separatrix._workflow import resources
from separatrix._workflow.code_fingerprint import compute_code_fingerprint, find_dynamic_imports
from separatrix._workflow.conda_environment import ENVIRONMENT_FILE
from separatrix._workflow.context import WorkflowContext
from separatrix._workflow.invalidation import has_future_mtime
from separatrix._workflow.job_runner import JobSpec, NamedPaths, flatten_paths, map_paths
from separatrix._workflow.serialization import serialize_settings
from separatrix.config.sources import DataSource
from separatrix.errors import make_unknown_name_error
from separatrix.utils.io import PATH_VARIABLE, read_json, sanitize_file_name
from separatrix.utils.manifest import hash_path, hash_strings

type Wildcards = Any  # Snakemake's, or a SimpleNamespace

_FORK_CLIENT = Path(__file__).with_name("fork_client.py")


@dataclass(eq=False)
class RuleHelper:
    """The jobs of one rule.

    Parameters
    ----------
    context : WorkflowContext
    job_pattern : str
        A job's name, such as "train/{dataset}/{run}". Its first part is the rule's name.
    wildcard_values : iterable of str or of sequences of str
        The values of the wildcards, for each job of this study.
    get_sources : callable
        From a job's wildcards to the data files that it reads, by their name in `job.input`.
    script : str, optional
        The name of a file in scripts/. By default, the rule's name.
    templates : str, optional
        The directory in workflow/templates/ that the script reads.
    error_prefix : str
        The location in the study file that the job's errors refer to.
    memory_multiplier : float
        The memory of one thread, as a multiple of the encoded matrix.
    minutes_per_million_cells : float
    """

    context: WorkflowContext
    job_pattern: str
    wildcard_values: Iterable[Sequence[str] | str] = ((),)
    get_sources: Callable[[Wildcards], Mapping[str, DataSource]] = lambda wildcards: {}
    script: str | None = None
    templates: str | None = None
    error_prefix: str = ""
    memory_multiplier: float = 0
    minutes_per_million_cells: float = 0

    def __post_init__(self) -> None:
        self.rule_name = self.job_pattern.partition("/")[0]
        # A rule lists the manifest last, so that Snakemake deletes it after the files it covers.
        self.log, self.timing, self.manifest = (
            str(self.context.results_directory / path.format(job=self.job_pattern))
            for path in (paths.LOG, paths.TIMING, paths.MANIFEST)
        )
        self.resources = {"mem_mb": self._estimate_memory_mb, "runtime": self._estimate_runtime}
        self._script_file = paths.HOME / "scripts" / f"{self.script or self.rule_name}.py"
        names = _list_wildcard_names(self.job_pattern)
        self._all_wildcards = [
            SimpleNamespace(
                zip(names, [values] if isinstance(values, str) else values, strict=True)
            )
            for values in self.wildcard_values
        ]
        self.context.job_listers.append(self._iter_jobs)

    def check_staleness(self, wildcards: Wildcards) -> list[str]:
        """Force the job if it is stale. As an input function, return its data files."""
        context = self.context
        job_name = self._format_job_name(wildcards)
        if job_name not in context.outputs_by_job:
            job_names = map(self._format_job_name, self._all_wildcards)
            context.exit_with_error(make_unknown_name_error("job", job_name, job_names))
        sources = [source for _, source in sorted(self.get_sources(wildcards).items())]
        if context.is_main_process:
            inputs = flatten_paths(self._resolve_files("input", wildcards))
            changes = context.invalidation.check_job(
                context.ownership.manifests.get(job_name),
                self._compute_fingerprint(wildcards),
                [*map(context.locate_source, sources), *inputs],
                context.outputs_by_job[job_name],
            )
            if changes:
                context.log_info(f"{job_name} is stale: its {' and '.join(changes)} changed.")
        return list(self._iter_source_inputs(sources))

    def build_command(self, wildcards: Wildcards, threads: int) -> str:
        """Snakemake does not track a param that takes `threads`, so its paths cause no rerun."""
        context = self.context
        job_name = self._format_job_name(wildcards)
        results_directory = context.results_directory.absolute()
        source_files = {
            role: source.get_path().absolute() if source.is_url else source.get_path()
            for role, source in self.get_sources(wildcards).items()
        }
        spec = JobSpec(
            name=job_name,
            script=self._script_file,
            inputs=map_paths(Path.absolute, self._resolve_files("input", wildcards)),
            source_files=source_files,
            outputs=map_paths(Path.absolute, self._resolve_files("output", wildcards)),
            params=self._resolve_params(wildcards),
            threads=threads,
            fingerprint=self._compute_fingerprint(wildcards),
            owner=context.ownership.owner,
            study_directory=context.study.base_directory,
            results_directory=results_directory,
            log_file=results_directory / paths.LOG.format(job=job_name),
            failure_file=results_directory / paths.FAILURES / job_name,
            error_prefix=_format_pattern(self.error_prefix, wildcards),
        )
        client = context.build_job_command("-S", _FORK_CLIENT)
        return f"{client} <<< {shlex.quote(serialize_settings(spec))}"

    def estimate_cell_count(self, wildcards: Wildcards) -> float:
        """Return rows × encoded columns of the job's dataset, or an estimate before it is read."""
        sources = self.get_sources(wildcards)
        if not sources and hasattr(wildcards, "dataset"):
            size_file = self.context.results_directory / _format_pattern(paths.SIZE, wildcards)
            if size_file.exists():
                return read_json(size_file) if size_file.stat().st_size else 0
            sources = next(
                dataset.sources
                for name, dataset in self.context.study.datasets.items()
                if sanitize_file_name(name) == wildcards.dataset
            )
        return resources.estimate_cell_count(map(self.context.locate_source, sources.values()))

    def select_group(self, group: str) -> Callable[[Wildcards], str | None]:
        """Return a rule's `group`, which holds only short jobs, since their runtimes add up.

        A group is used only if a profile sets its size in `group-components`.
        """

        def get_group(wildcards: Wildcards) -> str | None:
            group_size = self.context.snakemake.get_group_size(group)
            if group_size is None:
                return None
            minutes = self._estimate_compute_minutes(wildcards)
            return group if minutes and resources.fits_in_group(minutes, group_size) else None

        return get_group

    def _iter_jobs(self) -> Iterator[tuple[str, list[Path]]]:
        # A workflow that uses this one as a module may leave rules out.
        if hasattr(self.context.rules, self.rule_name):
            for wildcards in self._all_wildcards:
                outputs = flatten_paths(self._resolve_files("output", wildcards))
                yield self._format_job_name(wildcards), outputs

    def _iter_source_inputs(self, sources: Iterable[DataSource]) -> Iterator[str]:
        context = self.context
        for source in sources:
            path = context.locate_source(source)
            if context.is_main_process and source.is_url:
                context.invalidation.check_download(path, source.sha256)
            elif context.is_main_process and not context.is_module:
                context.invalidation.ignore_mtime(path)
            # The manifest alone tracks a file that Snakemake would reject.
            is_rejected = has_future_mtime(path) or PATH_VARIABLE.search(str(path))
            if source.is_url or not (source.builtin_name or is_rejected):
                yield str(path)

    def _format_job_name(self, wildcards: Wildcards) -> str:
        return _format_pattern(self.job_pattern, wildcards)

    def _resolve_files(self, side: Literal["input", "output"], wildcards: Wildcards) -> NamedPaths:
        def resolve_entry(entry: Any) -> Any:
            if callable(entry):
                return [Path(path) for path in entry(wildcards)]
            if isinstance(entry, str):
                return Path(_format_pattern(entry, wildcards))
            return list(map(resolve_entry, entry))

        entries = getattr(getattr(self.context.rules, self.rule_name), side)
        return {name: resolve_entry(entry) for name, entry in entries.items()}

    def _resolve_params(self, wildcards: Wildcards) -> dict[str, Any]:
        params = getattr(self.context.rules, self.rule_name).params
        return {
            name: value(wildcards) if callable(value) else value
            for name, value in params.items()
            if name != "command"
        }

    def _compute_fingerprint(self, wildcards: Wildcards) -> dict[str, str]:
        outputs = flatten_paths(self._resolve_files("output", wildcards))
        relative_outputs = [path.relative_to(self.context.results_directory) for path in outputs]
        configs: list[Any] = []
        settings = serialize_settings(
            [self._resolve_params(wildcards), relative_outputs], on_dataclass=configs.append
        )
        fingerprint = compute_code_fingerprint(
            self._script_file,
            find_dynamic_imports(configs),
            self.context.study.base_directory,
            ENVIRONMENT_FILE if self.context.uses_conda else None,
        ) | {"settings": hash_strings([settings])}
        if self.templates:
            templates_hash = hash_path(paths.HOME / "workflow" / "templates" / self.templates)
            fingerprint["code"] = hash_strings([fingerprint["code"], templates_hash])
        return fingerprint

    def _estimate_memory_mb(
        self, wildcards: Wildcards, input: Any, threads: int, attempt: int
    ) -> int:
        cells_in_memory = self.memory_multiplier * threads * self.estimate_cell_count(wildcards)
        return resources.estimate_memory_mb(cells_in_memory, len(input), attempt)

    def _estimate_runtime(self, wildcards: Wildcards, input: Any, attempt: int) -> int:
        minutes = self._estimate_compute_minutes(wildcards)
        return resources.estimate_runtime_minutes(minutes, attempt)

    def _estimate_compute_minutes(self, wildcards: Wildcards) -> float:
        """Return 0 if the size of the data is unknown, as before a download."""
        return self.minutes_per_million_cells * self.estimate_cell_count(wildcards) / 1e6


def _list_wildcard_names(pattern: str) -> list[str]:
    return [name for _, name, _, _ in Formatter().parse(pattern) if name]


def _format_pattern(pattern: str, wildcards: Wildcards) -> str:
    values = {name: getattr(wildcards, name) for name in _list_wildcard_names(pattern)}
    return str(pattern).format_map(values)

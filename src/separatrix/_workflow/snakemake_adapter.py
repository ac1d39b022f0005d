"""The only use of Snakemake's undocumented attributes.

Snakemake always compares mtimes, and a workflow has no documented way to force a single job.
pyproject.toml bounds Snakemake's version, and the tests cover every method.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from snakemake_interface_storage_plugins.io import Mtime


@dataclass(frozen=True)
class SnakemakeAdapter:
    """Tells Snakemake which jobs are stale, in memory, while it builds its DAG."""

    workflow: Any

    @property
    def is_dry_run(self) -> bool:
        return self.workflow.dryrun

    def get_group_size(self, group: str) -> int | None:
        """Return the group's entry in `--group-components`."""
        settings = self.workflow.group_settings
        return settings.group_components.get(group) if settings else None

    def force_outputs(self, outputs: Iterable[Path]) -> None:
        """Rerun the job that writes `outputs`, as `--forcerun` would."""
        self.workflow.dag.forcefiles.update(map(str, outputs))

    def override_mtime(self, paths: Iterable[Path], mtime: float) -> None:
        """Plan as if `paths` had `mtime`, through the cache that storage plug-ins fill."""
        for path in paths:
            self.workflow.iocache.mtime[str(path)] = Mtime(local=mtime)

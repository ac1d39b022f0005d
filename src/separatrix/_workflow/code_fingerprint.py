"""Hashes the code that a job runs: its source files, and the versions of its libraries."""

import re
from collections.abc import Iterable
from functools import cache
from importlib import metadata, util
from pathlib import Path
from typing import Any, NamedTuple

from separatrix._workflow.conda_environment import normalize_distribution_name, read_pinned_versions
from separatrix._workflow.import_graph import collect_dependencies, scan_source
from separatrix.models.config import ModelConfig
from separatrix.models.registry import FamilyRegistration
from separatrix.optimization.config import AUTO_OPTIMIZERS, EXACT_HINGE_OPTIMIZER, TrainingConfig
from separatrix.utils.manifest import hash_strings

_DISTRIBUTIONS_BY_MODULE = frozendict(
    sklearn=["scikit-learn", "scipy"], PIL=["pillow"], yaml=["pyyaml"]
)


class DynamicImports(NamedTuple):
    """Code that settings select by name, so that no import statement shows it."""

    modules: frozenset[str]
    plugins: frozenset[str]  # paths, relative to the study file


def find_dynamic_imports(configs: Iterable[Any]) -> DynamicImports:
    methods: list[tuple[str, str]] = []  # (kind, reference), such as ("cost", "mine.py:focal")
    modules: set[str] = set()
    for config in configs:
        if isinstance(config, TrainingConfig):
            methods += [("cost", str(config.cost)), ("optimizer", str(config.optimizer))]
        elif isinstance(config, FamilyRegistration):
            modules.add(config.module)
        elif isinstance(config, ModelConfig):
            modules.update(config.list_required_modules())
            for kind in ("cost", "optimizer") if config.training else ():
                methods += [(kind, reference) for reference in config.tune.get(kind, [])]
    auto_optimizers = list(AUTO_OPTIMIZERS)
    if ("cost", "hinge") in methods:
        auto_optimizers.append(EXACT_HINGE_OPTIMIZER)
    plugins: set[str] = set()
    for kind, reference in methods:
        plugin, _, name = reference.rpartition(":")
        if plugin:
            plugins.add(plugin)
        else:
            names = auto_optimizers if name == "auto" else [name]
            modules.update(f"separatrix.{kind}s.{method}" for method in names)
    return DynamicImports(frozenset(modules), frozenset(plugins))


@cache
def compute_code_fingerprint(
    script: Path,
    dynamic_imports: DynamicImports,
    study_directory: Path,
    environment_file: Path | None = None,
) -> dict[str, str]:
    """Return hashes under "code" and "libraries". They depend on no path and no comment.

    With a conda `environment_file`, the libraries' versions are those that it pins.
    """
    plugins = [study_directory / plugin for plugin in dynamic_imports.plugins]
    files, libraries = collect_dependencies(
        script, plugins, dynamic_imports.modules, study_directory
    )
    versions = (
        f"{module} {_get_job_version(distribution, environment_file)}"
        for module in sorted(libraries)
        for distribution in _list_distributions(module)
    )
    return {
        "code": hash_strings(sorted(scan_source(file).syntax_hash for file in files)),
        "libraries": hash_strings(versions),
    }


@cache
def get_version(distribution: str) -> str | None:
    try:
        text = metadata.distribution(distribution).read_text("METADATA") or ""
    except metadata.PackageNotFoundError, ValueError:
        return None
    # metadata.version parses the whole file, which takes 10 ms.
    match = re.search(r"^Version: *(.*)", text, re.MULTILINE)
    return match[1] if match else None


def _get_job_version(distribution: str, environment_file: Path | None) -> str | None:
    if environment_file is None:
        return get_version(distribution)
    return read_pinned_versions(environment_file).get(normalize_distribution_name(distribution))


@cache
def _list_distributions(module: str) -> list[str]:
    """List the distributions that provide a top-level module."""
    names = _DISTRIBUTIONS_BY_MODULE.get(module, [module])
    if None in map(get_version, names) and module and util.find_spec(module):
        return _get_packages_distributions().get(module, [])
    return names


_get_packages_distributions = cache(metadata.packages_distributions)

"""Finds the third-party distributions that a study's estimators and plug-ins import."""

import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from separatrix._workflow.code_fingerprint import find_dynamic_imports
from separatrix._workflow.import_graph import collect_dependencies, scan_source
from separatrix._workflow.process import SOURCE_ROOT
from separatrix._workflow.serialization import serialize_settings
from separatrix.config.study import DatasetConfig

# Every study reports these, and skipping them spares most studies a scan of all distributions.
_REPORTED_MODULES = frozenset({"separatrix", "sklearn"})


def find_library_versions(
    datasets: Iterable[DatasetConfig], study_directory: Path
) -> dict[str, str]:
    """Return the installed versions, by distribution name in alphabetical order.

    Nested estimators count, and so do the imports of the user's own modules, at any depth.
    """
    configs: list[object] = []
    serialize_settings(list(datasets), on_dataclass=configs.append)
    imports = find_dynamic_imports(configs)
    plugins = [study_directory / plugin for plugin in imports.plugins]
    files, _ = collect_dependencies(Path(__file__), plugins, imports.modules, study_directory)
    user_files = (file for file in files if not file.is_relative_to(SOURCE_ROOT / "separatrix"))
    names = {*imports.modules, *(*scan_source(file).imports for file in user_files)}
    modules = {name.partition(".")[0] for name in names}
    modules -= _REPORTED_MODULES | sys.stdlib_module_names
    if not modules:
        return {}
    providers = metadata.packages_distributions()
    distributions = {*providers.get(module, []) for module in modules}
    return {name: metadata.version(name) for name in sorted(distributions, key=str.lower)}

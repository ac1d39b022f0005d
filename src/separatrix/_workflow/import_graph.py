"""Finds the source files and libraries that a script imports, without running it."""

import ast
import hashlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import util
from importlib.machinery import PathFinder
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from separatrix._workflow.process import SOURCE_ROOT
from separatrix.method_registry import list_builtin_methods
from separatrix.utils.io import read_json, write_json
from separatrix.utils.manifest import hash_strings

_PACKAGE = SOURCE_ROOT / "separatrix"
_PACKAGE_INIT = _PACKAGE / "__init__.py"
_CACHE_ERRORS = (OSError, RuntimeError)  # RuntimeError: the user has no home directory


class SourceScan(NamedTuple):
    syntax_hash: str  # independent of comments and formatting
    imports: list[str]  # dotted names, which may end in an attribute


def collect_dependencies(
    script: Path, plugins: Iterable[Path], modules: Iterable[str], study_directory: Path
) -> tuple[set[Path], set[str]]:
    """Follow the imports of `script`, `plugins` and `modules`, lazy ones included.

    Returns
    -------
    files : set of Path
        The project's and the user's source files.
    libraries : set of str
        The top-level names of installed libraries.
    """
    files: set[Path] = set()
    libraries: set[str] = set()
    pending = [script, *plugins]

    def add_imports(names: Iterable[str], directory: Path) -> None:
        for name in names:
            sources = _resolve_import(name, directory) or _resolve_import(name, study_directory)
            pending.extend(sources)
            if not sources:
                libraries.add(name.partition(".")[0])

    add_imports(modules, study_directory)
    while pending:
        file = pending.pop()
        if file in files:
            continue
        files.add(file)
        if file == _PACKAGE_INIT:  # its lazy names are followed where they are used
            continue
        is_project_file = file == script or file.is_relative_to(_PACKAGE)
        add_imports(scan_source(file).imports, study_directory if is_project_file else file.parent)
        if file == _PACKAGE / "estimator.py":  # it accepts any built-in method by name
            pending += list_builtin_methods("cost").values()
            pending += list_builtin_methods("optimizer").values()
    return files, libraries - sys.stdlib_module_names


@cache
def scan_source(file: Path) -> SourceScan:
    """Parse a file, through a disk cache: parsing would double the time of a run with no jobs."""
    content = file.read_bytes()
    cache_key = hashlib.sha256(content + _get_scanner_version()).hexdigest()
    with suppress(*_CACHE_ERRORS, ValueError):
        return SourceScan(*read_json(_get_cache_directory() / cache_key))
    try:
        tree = ast.parse(content)
    except SyntaxError, ValueError:  # the job reports it
        return SourceScan(cache_key, [])
    scan = SourceScan(hash_strings([ast.dump(tree)]), list(iter_imports(tree)))
    with suppress(*_CACHE_ERRORS):
        write_json(_get_cache_directory() / cache_key, scan)
    return scan


def iter_imports(node: ast.AST) -> Iterator[str]:
    """Yield every dotted name that the code under `node` may import at run time."""
    match node:
        case ast.Import(names=aliases):
            yield from (alias.name for alias in aliases)
        case ast.ImportFrom(module=module, names=aliases, level=level):
            prefix = "." * level + (f"{module}." if module else "")
            yield from (prefix + alias.name for alias in aliases)
        case ast.Attribute(value=ast.Name(id="separatrix"), attr=attribute):
            yield f"separatrix.{attribute}"
        case ast.If(test=ast.Name(id="TYPE_CHECKING")):
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from iter_imports(child)


@cache
def _get_cache_directory() -> Path:
    """Scans are keyed by content, so that all working directories can share them."""
    return user_cache_path("separatrix") / "scans"


@cache
def _get_scanner_version() -> bytes:
    return Path(__file__).read_bytes() + sys.version.encode()


@cache
def _get_public_names() -> dict[str, str]:
    """Map a name such as separatrix.traits to its definition."""
    definitions = scan_source(_PACKAGE_INIT).imports
    return {f"separatrix.{name.rpartition('.')[2]}": name for name in definitions}


@cache
def _resolve_import(name: str, directory: Path) -> list[Path]:
    """List the source files along a dotted name, as imported from `directory`.

    The list is empty for an installed library.
    """
    parts = _get_public_names().get(name, name).lstrip(".").split(".")
    relative_level = len(name) - len(name.lstrip("."))
    if relative_level:
        location = [directory, *directory.parents][relative_level - 1]
    elif parts[0] == "separatrix":
        location = SOURCE_ROOT
    elif user_directory := _find_user_module_directory(parts[0], directory):
        location = user_directory
    else:
        return []
    files: list[Path] = []
    for part in parts:
        if part == "*":  # a package's __all__ may name any of its modules
            files += sorted(location.glob("*.py"))
        else:
            location /= part
            files += filter(Path.is_file, (location / "__init__.py", location.with_suffix(".py")))
    return files


@cache
def _find_user_module_directory(module: str, directory: Path) -> Path | None:
    """Search the import path, then `directory`. Return None for an installed library."""
    if not module or module in sys.stdlib_module_names:
        return None
    spec = (
        PathFinder.find_spec(module)
        or PathFinder.find_spec(module, [str(directory)])
        or util.find_spec(module)  # finds editable installations
    )
    if spec is None:
        return None
    origin = Path(next(iter(spec.submodule_search_locations or [spec.origin or ""])))
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(origin.parts)
    return None if is_installed else origin.parent

"""The conda environment of the jobs. Running this module regenerates it from the lock file."""

import re
import tomllib
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

lazy from packaging.requirements import Requirement

from separatrix import paths
from separatrix._workflow.process import SOURCE_ROOT
from separatrix.utils.manifest import hash_strings

ENVIRONMENT_FILE = paths.HOME / "workflow" / "envs" / "separatrix.yaml"
_HEADER = """\
# The jobs' libraries under `--sdm conda`. `make environment` generates it from requirements.txt.
channels:
  - conda-forge
dependencies:
  - python={python_version}
  - pip
  - pip:
"""


def normalize_distribution_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


@cache
def read_pinned_versions(file: Path) -> dict[str, str]:
    """Return the `name==version` entries of a lock file or an environment file."""
    pins = re.findall(r"^[ -]*([\w.-]+)==(\S+)", file.read_text(encoding="utf-8"), re.MULTILINE)
    return {normalize_distribution_name(name): version for name, version in pins}


def link_package() -> Path:
    """Return a directory for PYTHONPATH that holds this package and no other.

    The directory that it is installed in would hide the environment's libraries.
    """
    directory = (paths.PACKAGE_LINKS / hash_strings([str(SOURCE_ROOT)])[:16]).absolute()
    directory.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (directory / "separatrix").symlink_to(SOURCE_ROOT / "separatrix")
    return directory


def render_environment() -> str:
    """Pin the project's dependencies, and theirs, except Snakemake, which no job imports."""
    project = tomllib.loads((paths.HOME / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    pending, names = list(project["dependencies"]), set()
    while pending:
        requirement = Requirement(pending.pop())
        name, marker = normalize_distribution_name(requirement.name), requirement.marker
        is_required = not marker or marker.evaluate({"sys_platform": "linux"})
        if is_required and name != "snakemake" and name not in names:
            names.add(name)
            pending += metadata.requires(name) or []
    versions = read_pinned_versions(paths.HOME / "requirements.txt")
    header = _HEADER.format(python_version=(paths.HOME / ".python-version").read_text().strip())
    return header + "".join(f"      - {name}=={versions[name]}\n" for name in sorted(names))


if __name__ == "__main__":
    ENVIRONMENT_FILE.write_text(render_environment(), encoding="utf-8")

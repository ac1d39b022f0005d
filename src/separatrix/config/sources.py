"""The source of a table: a local path, a URL with a checksum, or a built-in dataset."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from separatrix import paths
from separatrix.data.download import get_cache_path, is_url
from separatrix.errors import make_unknown_name_error, require
from separatrix.utils.io import read_json

_BUILTIN_PREFIX = "builtin:"


@dataclass(frozen=True)
class DataSource:
    source: str
    sha256: str | None = None

    def __post_init__(self) -> None:
        require(
            self.sha256 is None or re.fullmatch("[0-9a-f]{64}", self.sha256),
            "sha256 must be 64 hexadecimal digits, as `sha256sum FILE` prints them, "
            f"got {self.sha256!r}.",
        )
        require(
            self.sha256 or not self.is_url,
            "a URL needs `sha256`, so that the data cannot change unnoticed. "
            "`sha256sum FILE` prints it.",
        )
        if self.builtin_name is not None and self.builtin_name not in _read_builtin_datasets():
            raise make_unknown_name_error(
                "built-in dataset", self.builtin_name, _read_builtin_datasets()
            )

    @property
    def is_url(self) -> bool:
        return is_url(self.source)

    @property
    def builtin_name(self) -> str | None:
        is_builtin = self.source.startswith(_BUILTIN_PREFIX)
        return self.source.removeprefix(_BUILTIN_PREFIX) if is_builtin else None

    def get_path(self) -> Path:
        """A local path is relative to the study file; a download, to the working directory."""
        if self.is_url:
            return get_cache_path(self.source, str(self.sha256))
        if self.builtin_name is not None:
            return paths.BUILT_IN_DATA / f"{self.builtin_name}.csv.gz"
        # Path.expanduser raises for an unknown user.
        return Path(os.path.expanduser(self.source))  # noqa: PTH111

    def check_exists(self, must_exist: bool) -> None:
        """`must_exist` is false in a Snakemake module, where another rule may create the file."""
        require(
            self.is_url or not must_exist or self.get_path().is_file(),
            f"there is no file {self.source}. Paths are relative to the study file.",
        )

    def get_defaults(self) -> dict[str, Any]:
        """Return the dataset keys, such as `target`, that a built-in dataset predefines."""
        return {} if self.builtin_name is None else _read_builtin_datasets()[self.builtin_name]


def _read_builtin_datasets() -> dict[str, dict[str, Any]]:
    return read_json(paths.BUILT_IN_DATA / "datasets.json")

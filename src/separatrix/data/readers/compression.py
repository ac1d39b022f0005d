"""Reads a file's bytes, decompressing them if needed, and rejects oversized files early."""

import bz2
import gzip
import lzma
import re
import zipfile
from pathlib import Path
from typing import Any

from separatrix.errors import require
from separatrix.utils.limits import MAX_CELLS

_OPENERS_BY_SIGNATURE: frozendict[bytes, Any] = frozendict(
    {
        rb"\x1f\x8b\x08": gzip.open,
        rb"BZh\d1AY&SY": bz2.open,
        rb"\xfd7zXZ\x00": lzma.open,
    }
)
_ZIP_SIGNATURE = b"PK\x03\x04"
_WORKBOOK_MEMBERS = frozenset({"[Content_Types].xml", "mimetype"})
_UNCHECKED_BYTES = 100_000_000  # a smaller file cannot exceed MAX_CELLS
_CHUNK_BYTES = 4_000_000
_SAMPLE_BYTES = 20_000
_ESTIMATE_TOLERANCE = 1.05


def read_decompressed(path: Path) -> bytes:
    """Return the content. A large file is first scanned in chunks to estimate its cell count."""
    with _open_decompressed(path) as stream:
        head = stream.read(_UNCHECKED_BYTES)
        if len(head) < _UNCHECKED_BYTES:
            return head
        cell_count = _estimate_cell_count(head)
        while chunk := stream.read(_CHUNK_BYTES):
            cell_count += _estimate_cell_count(chunk)
            require(
                cell_count <= _ESTIMATE_TOLERANCE * MAX_CELLS,
                f"the file is past the limit of {MAX_CELLS:,} cells. Use fewer rows or columns.",
            )
        stream.seek(0)
        return stream.read()


def _open_decompressed(path: Path) -> Any:
    """Detect the compression from the content, since a download may have any name."""
    with path.open("rb") as stream:
        head = stream.read(10)
    for signature, opener in _OPENERS_BY_SIGNATURE.items():
        if re.match(signature, head):
            return opener(path)
    if head.startswith(_ZIP_SIGNATURE):
        with zipfile.ZipFile(path) as archive:
            members = [
                name
                for name in archive.namelist()
                if not name.endswith("/") and "__MACOSX" not in name
            ]
            if _WORKBOOK_MEMBERS.isdisjoint(members):
                require(
                    len(members) == 1,
                    f"the archive holds {len(members)} files. Extract the one to use.",
                )
                return archive.open(members[0])
    return path.open("rb")


def _estimate_cell_count(chunk: bytes) -> float:
    """Extrapolate from the end of the chunk, which is past any header."""
    sample = chunk[-_SAMPLE_BYTES:]
    separator_count = max(map(sample.count, (b",", b";", b"\t", b"|")))
    line_count = max(sample.count(b"\n"), sample.count(b"\r"))
    cell_count = separator_count + line_count if separator_count else len(sample.split())
    return cell_count * len(chunk) / len(sample)

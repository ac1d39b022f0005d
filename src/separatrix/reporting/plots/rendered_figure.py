"""A rendered figure, which the report can use without importing matplotlib."""

from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True)
class RenderedFigure:
    name: str
    section: str  # of the report
    title: str
    caption: str
    files: dict[str, bytes]  # contents by file extension; "csv" holds the plotted values
    preview: bytes  # the image that the report embeds
    preview_size: tuple[int, int]  # width and height in pixels
    width_inches: float
    preview_format: str = "png"

    def drop_file_contents(self) -> Self:
        """Keep only the extensions in `files`, since the report just links to the files."""
        return replace(self, files=dict.fromkeys(self.files, b""))

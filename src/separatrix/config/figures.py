"""The `figures` section of a study."""

import re
from dataclasses import dataclass, field
from typing import Literal

from separatrix.errors import require

_INCHES_PER_UNIT = frozendict({"": 1, "in": 1, "cm": 1 / 2.54, "mm": 1 / 25.4, "pt": 1 / 72.27})


@dataclass(frozen=True)
class FigureConfig:
    width: float | str = 6.3  # in inches, or with a unit as in 85mm
    font: str = "DejaVu Sans"
    font_size: float = 8
    formats: list[Literal["pdf", "png", "svg"]] = field(default_factory=lambda: ["pdf", "png"])
    dpi: int = 200
    class_errors: list[str] = field(default_factory=list)  # classes whose errors are plotted

    def __post_init__(self) -> None:
        require(
            2 <= self.width_inches <= 20,
            f"width must be 2 to 20 inches, as in 3.5, 85mm or 240pt, got {self.width!r}.",
        )
        require(
            4 <= self.font_size <= 24, f"font_size must be between 4 and 24, got {self.font_size}."
        )
        require(50 <= self.dpi <= 1200, f"dpi must be between 50 and 1,200, got {self.dpi}.")
        require(
            len(set(self.formats)) == len(self.formats),
            f"formats must not have duplicates, got {self.formats}.",
        )
        require(self.formats, "formats needs at least one of pdf, png and svg.")

    @property
    def width_inches(self) -> float:
        """0 if `width` cannot be parsed."""
        match = re.fullmatch(r"(\d+\.?\d*) ?(in|cm|mm|pt|)", str(self.width))
        return float(match[1]) * _INCHES_PER_UNIT[match[2]] if match else 0

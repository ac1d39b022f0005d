"""The `prepare` section of a study."""

from dataclasses import dataclass
from typing import Literal

from separatrix.errors import require


@dataclass(frozen=True)
class PreprocessingConfig:
    scale: Literal["standard", "none"] = "standard"
    fill: Literal["median", "mean", "iterative"] = "median"
    degree: int = 1
    transform: Literal["none", "log", "clr"] = "none"
    select: int | None = None  # the number of encoded columns to keep, by ANOVA F
    dense: bool = False  # reduce a sparse design matrix to a dense one
    missing_indicator: Literal["auto"] | bool = "auto"

    def __post_init__(self) -> None:
        require(1 <= self.degree <= 30, f"degree must be between 1 and 30, got {self.degree}.")
        require(
            self.select is None or self.select >= 1, f"select must be 1 or more, got {self.select}."
        )

"""What the leakage audit changed, and the sentence that tells the user."""

from dataclasses import dataclass
from enum import Enum, auto

from separatrix.utils.formatting import format_list, quote_names


class DecisionKind(Enum):
    GROUP = auto()  # rows with equal values in `columns` stay together
    NAME_PART = auto()  # rows that share a part of their name stay together
    NEAR_DUPLICATES = auto()
    TIME = auto()  # test rows are later than training rows
    RECODED_TARGET = auto()  # the column is excluded
    ROW_ORDER = auto()  # the column is excluded


@dataclass(frozen=True)
class LeakScores:
    """The balanced accuracy of a nearest-neighbour classifier, with and without a leak."""

    inflated: float
    honest: float

    def __str__(self) -> str:
        return (
            f"a nearest-neighbour check has a balanced accuracy of {self.inflated:.2f} with that "
            f"leak, and {self.honest:.2f} without it"
        )


@dataclass(frozen=True)
class AuditDecision:
    """One change to the validation. `scores` is None if it was made without a measurable leak."""

    kind: DecisionKind
    columns: tuple[str, ...]
    scores: LeakScores | None

    @property
    def excludes_columns(self) -> bool:
        return self.kind in (DecisionKind.RECODED_TARGET, DecisionKind.ROW_ORDER)

    @property
    def override(self) -> str:
        """The setting that undoes this change."""
        if self.excludes_columns:
            return "`keep`"
        if self.kind is DecisionKind.NEAR_DUPLICATES:
            return "`validation.group_copies: false`"
        key = "time" if self.kind is DecisionKind.TIME else "group"
        return f"`validation.{key}: false`"

    def describe_change(self, has_fixed_split: bool = False) -> str:
        """Return a sentence without its full stop."""
        names = format_list(quote_names(self.columns), 3)
        subject = (
            f"The column {names} was" if len(self.columns) == 1 else f"The columns {names} were"
        )
        match self.kind:
            case DecisionKind.GROUP if has_fixed_split:
                return f"{subject} left out as an identifier of subjects"
            case DecisionKind.GROUP:
                return f"Rows with the same {names} were kept together"
            case DecisionKind.NAME_PART:
                return f"Rows that share a part of {names} were kept together"
            case DecisionKind.NEAR_DUPLICATES:
                return "Near-duplicate rows were kept together"
            case DecisionKind.TIME:
                return f"Models were tested on later values of {names} than they were trained on"
            case DecisionKind.RECODED_TARGET:
                return f"{subject} left out for restating the label"
            case DecisionKind.ROW_ORDER:
                return f"{subject} left out for following the row order of a file sorted by label"

    def describe(self, has_fixed_split: bool = False) -> str:
        evidence = f": {self.scores}" if self.scores else ""
        return (
            f"{self.describe_change(has_fixed_split)}{evidence} ({self.override} overrules this)."
        )

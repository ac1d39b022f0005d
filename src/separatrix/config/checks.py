"""The result tables with their leading columns, and a study's `checks` on them."""

from dataclasses import dataclass, field
from typing import Any, Literal

from separatrix.errors import make_unknown_name_error, require

_RUN_COLUMNS = "status iterations final_cost train_accuracy test_accuracy"
_ESTIMATE_COLUMNS = "estimate ci_low ci_high"
_TABLES_BY_ORIGIN = {
    "data": {
        "datasets": "dataset rows features classes",
        "columns": "dataset column type gaps levels left_out",
    },
    "runs": {
        "runs": f"dataset cost optimizer {_RUN_COLUMNS}",
        "starts": f"dataset cost optimizer start {_RUN_COLUMNS}",
        "not_applicable": "dataset cost optimizer reason",
    },
    "models": {
        "models": "dataset model status",
        "scores": "dataset model repeat fold",
        "summary": "dataset model metric mean ci_low ci_high",
        "comparisons": "dataset model metric best difference p p_holm p_adjusted verdict",
        "classes": "dataset model class support precision recall specificity f1",
        "confusion": "dataset model actual predicted count",
        "tuning": "dataset model setting metric inner_score",
        "importance": "dataset model column metric importance spread",
        "coefficients": "dataset model class column weight",
        "selection": "dataset model column share",
        "words": "dataset model column class word weight",
    },
    "analyses": {
        "contrasts": f"dataset first second metric {_ESTIMATE_COLUMNS} p",
        "odds_ratios": f"dataset model term {_ESTIMATE_COLUMNS} p",
        "calibration": f"dataset model measure {_ESTIMATE_COLUMNS}",
        "thresholds": f"dataset model threshold measure {_ESTIMATE_COLUMNS}",
        "subgroups": f"dataset model column value rows metric {_ESTIMATE_COLUMNS}",
        "cohort": "dataset column level group rows gaps count share median q1 q3",
        "learning_curve": f"dataset model rows metric {_ESTIMATE_COLUMNS}",
    },
    "permutations": {"permutation": "dataset model metric observed p"},
    "all": {
        "ranks": "model mean_rank",
        "notices": "dataset kind notice",
        "checks": "check expected measured passed",
    },
}
TABLE_COLUMNS = {
    name: columns.split()
    for tables in _TABLES_BY_ORIGIN.values()
    for name, columns in tables.items()
}
TABLE_NAMES_BY_ORIGIN = {origin: list(tables) for origin, tables in _TABLES_BY_ORIGIN.items()}


@dataclass(frozen=True)
class CheckConfig:
    """An entry of `checks`: an assertion on one column of a result table."""

    name: str
    table: str
    column: str
    where: dict[str, Any] = field(default_factory=dict)
    # How the rows that `where` selects are aggregated.
    over: Literal["each", "mean", "median", "min", "max"] = "each"
    min: float | None = None
    max: float | None = None
    equals: float | str | None = None
    published: str | None = None
    source: str | None = None

    def __post_init__(self) -> None:
        if self.table not in TABLE_COLUMNS or self.table == "checks":
            raise make_unknown_name_error("table", self.table, TABLE_COLUMNS.keys() - {"checks"})
        has_range = self.min is not None or self.max is not None
        require(
            has_range != (self.equals is not None),
            "give `min` or `max`, or else `equals`; "
            f"got min={self.min}, max={self.max}, equals={self.equals!r}.",
        )

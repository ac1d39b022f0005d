"""Sorts the TRIPOD+AI items by how far a study's output covers them.

The numbers are those of Collins et al., BMJ 2024;385:e078378. The subjects are paraphrased.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from separatrix.analysis.cohort import VALIDATION_STRATUM
from separatrix.diagnostics.base import DiagnosticKind
from separatrix.reporting.manuscript.model_text import rules_out_imbalance_correction
from separatrix.reporting.study_summary import DatasetResults, StudyResults
from separatrix.utils.formatting import is_blank

_SUBJECTS = frozendict(
    {
        "1": "the title",
        "2": "the abstract",
        "3a–c": "the clinical context, the intended population and use, and known inequalities",
        "4": "the objectives",
        "5a–b": "the origin and the dates of the data",
        "6a–c": "the setting, who was eligible, and any treatments",
        "7": "preprocessing and quality checks",
        "8a–c": "the outcome's definition, its assessors, and their blinding",
        "9a": "the choice of candidate predictors",
        "9b–c": "how, when and by whom the predictors were measured",
        "10": "the sample size",
        "11": "missing values and omitted data",
        "12a": "the division of the data into training and test rows",
        "12b": "the scaling, transformation and coding of predictors",
        "12c": "the model types, their tuning and their internal validation",
        "12d": "how variation between clusters, such as hospitals, was handled",
        "12e": "the measures and plots that evaluate and compare the models",
        "12f": "any updating of the model that its evaluation prompted",
        "12g": "how predictions were computed for an evaluation cohort",
        "13": "any correction for class imbalance, its reason, and any recalibration after it",
        "14": "any measures taken for fairness, and why",
        "15": "what the model outputs, and how it becomes a class",
        "16": "differences between development and evaluation data in setting, eligibility, "
        "outcome and predictors",
        "17": "ethical approval and consent",
        "18a–f": "funding, conflicts of interest, protocol, registration, and access to data "
        "and code",
        "19": "the involvement of patients and the public",
        "20a": "the flow of participants",
        "20b": "the participants' characteristics",
        "20c": "the distributions in the evaluation data beside those in the development data",
        "21": "the numbers of participants and events in each analysis",
        "22": "the complete model",
        "23a": "performance with confidence intervals, overall and in key subgroups",
        "23b": "any results on variation in performance between clusters",
        "24": "the results of any model updating",
        "25": "the interpretation, including fairness",
        "26": "the limitations",
        "27a–c": "handling poor input in practice, the expertise that users need, and next steps",
    }
)
_COVERED = "TRIPOD+AI items that the output covers"
_PARTLY_COVERED = "Items that it covers in part"
_NOT_COVERED = "Items left to the author"


def _has_scores(results: DatasetResults) -> bool:
    return results.recommended_model is not None


def _has_intervals(results: DatasetResults, table_name: str) -> bool:
    return any(
        row["model"] == results.recommended_model and not is_blank(row["ci_low"])
        for row in results.tables[table_name]
    )


def _has_saved_model(results: DatasetResults) -> bool:
    return _has_scores(results) and not any(
        diagnostic.kind is DiagnosticKind.NOT_SAVED
        and results.recommended_model in diagnostic.models
        for diagnostic in results.diagnostics
    )


def _has_cohort_table(results: DatasetResults) -> bool:
    return bool(results.tables["cohort"])


@dataclass(frozen=True)
class _Coverage:
    location: str  # in the output
    remainder: str | None = None  # what the author must add; None if nothing
    condition: Callable[[DatasetResults], bool] = _has_scores


_METHODS = "the methods text"
# By item number. The first entry whose condition holds for every dataset with models applies.
_COVERAGES: Mapping[str, list[_Coverage]] = frozendict(
    {
        "7": [
            _Coverage(
                _METHODS,
                "any earlier cleaning, and whether it was alike in all sociodemographic groups",
            )
        ],
        "9a": [_Coverage("the columns table", "why these columns were the candidates")],
        "10": [
            _Coverage(
                "the class sizes, and any events per parameter of the models table",
                "how the size was decided, and why it suffices",
            )
        ],
        "11": [_Coverage(f"{_METHODS} and the columns table")],
        "12a": [_Coverage(_METHODS)],
        "12b": [_Coverage(_METHODS)],
        "12c": [_Coverage(_METHODS, "why these model types were chosen")],
        "12e": [_Coverage(_METHODS, "the plots that you show, and the reasons for each choice")],
        "12g": [
            _Coverage(
                "the saved model, which made them",
                condition=lambda results: (
                    bool(results.config.validation.test_file) and _has_saved_model(results)
                ),
            )
        ],
        "13": [
            _Coverage(
                f"{_METHODS}, which says that there was none",
                condition=lambda results: rules_out_imbalance_correction(results.config),
            )
        ],
        "15": [_Coverage(_METHODS, "the reason for the decision rule or threshold")],
        "20a": [
            _Coverage(
                f"the counts of {_METHODS} and the cohort table",
                "any exclusions before the data file was made, and any follow-up time",
                _has_cohort_table,
            )
        ],
        "20b": [
            _Coverage(
                "the cohort table",
                "dates, treatments and follow-up, and differences between demographic groups",
                _has_cohort_table,
            )
        ],
        "20c": [
            _Coverage(
                "the cohort table",
                condition=lambda results: any(
                    row["group"] == VALIDATION_STRATUM for row in results.tables["cohort"]
                ),
            )
        ],
        "21": [
            _Coverage(
                "the totals of the cohort table", "the numbers used for tuning", _has_cohort_table
            )
        ],
        "22": [
            _Coverage(
                "the saved model", "where readers can get it, and on what terms", _has_saved_model
            )
        ],
        "23a": [
            _Coverage(
                "the models and subgroups tables",
                condition=lambda results: (
                    _has_intervals(results, "summary") and _has_intervals(results, "subgroups")
                ),
            ),
            _Coverage(
                "the models table",
                "the scores in key subgroups, by setting validation.subgroups",
                lambda results: _has_intervals(results, "summary"),
            ),
        ],
    }
)


def build_tripod_checklist(study: StudyResults) -> dict[str, list[str]]:
    """Return every item once, under the heading for its coverage. Empty headings are omitted."""
    datasets = [results for results in study.datasets.values() if results.config.models]
    checklist: dict[str, list[str]] = {_COVERED: [], _PARTLY_COVERED: [], _NOT_COVERED: []}
    for number, subject in _SUBJECTS.items():
        item = f"Item {number}: {subject}."
        coverage = _select_coverage(number, datasets)
        if coverage is None:
            checklist[_NOT_COVERED].append(item)
        elif coverage.remainder:
            checklist[_PARTLY_COVERED].append(
                f"{item} See {coverage.location}. Add {coverage.remainder}."
            )
        else:
            checklist[_COVERED].append(f"{item} See {coverage.location}.")
    return {heading: items for heading, items in checklist.items() if items}


def _select_coverage(number: str, datasets: list[DatasetResults]) -> _Coverage | None:
    for coverage in _COVERAGES.get(number, []):
        if datasets and all(map(coverage.condition, datasets)):
            return coverage
    return None

"""Odds ratios and coefficients of a binary logistic model, in the units of its input columns."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from enum import StrEnum
from itertools import compress

import numpy as np
from scipy import special

from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.data.dataset import Dataset
from separatrix.model_selection.results import CrossValidationResult
from separatrix.models.linear.model import LinearModel
from separatrix.models.pipeline import FittedPipeline
from separatrix.preprocessing.base import OutputColumn
from separatrix.preprocessing.one_hot import MISSING_CODE
from separatrix.preprocessing.preprocessor import Preprocessor
from separatrix.statistics.multiple_testing import SIGNIFICANCE_LEVEL
from separatrix.statistics.wald import compute_wald_errors
from separatrix.utils.io import TableRow
from separatrix.utils.limits import MAX_CELLS
from separatrix.utils.typing import Array

INTERCEPT_TERM = "(intercept)"
_OBSERVED_LEVEL = "observed"  # the reference of a missing indicator
_MAX_SPARSE_COLUMNS = 1000  # for intervals, which need a dense design matrix


class TermStatus(StrEnum):
    """What can be estimated of a term. Values are public: `status` in tables/odds_ratios.csv."""

    OK = "ok"
    NO_INTERVAL = "no interval"
    SEPARATED = "separated"
    ALIASED = "aliased"


_UNDEFINED_TERM_NOTES = frozendict(
    {
        TermStatus.SEPARATED: "separation: no finite estimate exists",
        TermStatus.ALIASED: "not identified: it follows from other columns",
    }
)


@dataclass(frozen=True)
class _Term:
    """A reported coefficient, which is a linear combination of the fitted weights."""

    name: str
    multipliers: dict[int, float]  # by column of the design matrix
    column: str | None = None
    level: str | None = None
    reference: str | None = None
    imputed_value: float | None = None

    def compute_coefficient(self, weights: Array) -> float:
        return sum(weights[index] * multiplier for index, multiplier in self.multipliers.items())


def supports_odds_ratios(result: CrossValidationResult, dataset: Dataset) -> bool:
    """Whether the saved model is a binary logistic regression on untransformed dense features."""
    model, family, hyperparameters = result.model, result.family, result.refit.hyperparameters
    if not (result.has_model and family.is_logistic_regression(hyperparameters)):
        return False
    preprocessing = family.get_preprocessing_config(hyperparameters)
    features = dataset.select_features(model.columns, model.drop).schema.fields
    return (
        dataset.class_count == 2
        and not dataset.schema.image_shape
        and preprocessing.degree == 1
        and preprocessing.transform == "none"
        and not any(feature.has_sparse_storage for feature in features)
    )


def build_odds_ratio_rows(
    evaluations: EvaluationSet,
    model_name: str,
    pipeline: FittedPipeline,
    reference_levels: dict[str, str],
) -> list[TableRow]:
    """Tabulate the odds ratios of the positive class, with Wald intervals where they are valid.

    Parameters
    ----------
    evaluations : EvaluationSet
    model_name : str
        A model that satisfies `supports_odds_ratios`.
    pipeline : FittedPipeline
        Its refit on all development rows.
    reference_levels : dict of str to str
        By categorical column. The default is the most frequent level.
    """
    result = evaluations.models[model_name]
    dataset, preprocessor = evaluations.dataset, pipeline.preprocessor
    assert isinstance(pipeline.model, LinearModel)
    weights = pipeline.model.weights[0] * (1 if evaluations.positive_class else -1)
    terms = _build_terms(dataset, preprocessor, reference_levels)
    coefficients = np.array([term.compute_coefficient(weights) for term in terms])
    if result.family.selects_features:
        # Omit unselected terms, whose odds ratio of 1 would look like an estimate.
        is_selected = np.append(True, coefficients[1:] != 0)
        terms, coefficients = list(compress(terms, is_selected)), coefficients[is_selected]
    if no_interval_note := _explain_missing_intervals(result, dataset, preprocessor):
        standard_errors = np.full(len(terms), np.nan)
        statuses = [TermStatus.NO_INTERVAL] * len(terms)
    else:
        standard_errors, statuses = _compute_standard_errors(
            evaluations, preprocessor, weights, terms
        )

    half_widths = special.ndtri(1 - SIGNIFICANCE_LEVEL / 2) * standard_errors
    is_undefined = [status in _UNDEFINED_TERM_NOTES for status in statuses]
    log_ratios = np.where(is_undefined, np.nan, coefficients)
    with np.errstate(over="ignore"):
        ratios, lows, highs = np.exp(
            [log_ratios, log_ratios - half_widths, log_ratios + half_widths]
        )
    return [
        {
            "model": model_name,
            "term": term.name,
            "p": 2 * special.ndtr(-abs(coefficients[index] / standard_errors[index])),
            "estimate": ratios[index],
            "ci_low": lows[index],
            "ci_high": highs[index],
            "column": term.column,
            "level": term.level,
            "reference": term.reference,
            "fill": term.imputed_value,
            "coefficient": coefficients[index],
            "note": _UNDEFINED_TERM_NOTES.get(statuses[index], no_interval_note),
            "status": statuses[index],
        }
        for index, term in enumerate(terms)
    ]


def _compute_standard_errors(
    evaluations: EvaluationSet, preprocessor: Preprocessor, weights: Array, terms: list[_Term]
) -> tuple[Array, list[TermStatus]]:
    """Each term's standard error, which is NaN unless its status is OK."""
    dataset, sampling_units = evaluations.dataset, evaluations.splits.sampling_units
    rows = dataset.development_rows
    combinations = np.zeros((len(terms), len(weights)))
    for combination, term in zip(combinations, terms, strict=True):
        combination[list(term.multipliers)] = list(term.multipliers.values())
    errors = compute_wald_errors(
        design=preprocessor.to_dense().transform(dataset.values, rows),
        is_positive=dataset.classes[rows] == evaluations.positive_class,
        weights=weights,
        combinations=combinations,
        clusters=None if sampling_units is None else sampling_units[rows],
    )
    statuses = np.select(
        [~errors.is_estimable, ~errors.is_finite],
        [TermStatus.ALIASED, TermStatus.SEPARATED],
        TermStatus.OK,
    )
    return errors.standard_errors, list(map(TermStatus, statuses.tolist()))


def _explain_missing_intervals(
    result: CrossValidationResult, dataset: Dataset, preprocessor: Preprocessor
) -> str | None:
    """Wald intervals need the maximum likelihood fit of a prespecified model."""
    training = result.model.get_pipeline_config(result.refit.hyperparameters).training
    if result.family.selects_features:
        return "no interval: the columns were selected on these rows"
    if training.l2:
        return "no interval: a penalty shrinks the estimates. Set `l2: 0` for one"
    if result.model.tune:
        return "no interval: the model was chosen on these rows. Remove `tune` for one"
    if training.class_weight or result.sampled_row_count or not training.bias:
        return "no interval: it is not the plain fit to all rows"
    if training.keeps_best or (training.uses_step_size and result.refit.hit_iteration_limit):
        return "no interval: the fit is not at its optimum"
    max_column_count = min(_MAX_SPARSE_COLUMNS, MAX_CELLS / len(dataset.development_rows))
    if preprocessor.is_sparse and preprocessor.column_count > max_column_count:
        return "no interval: a category has too many values"
    return None


def _build_terms(
    dataset: Dataset, preprocessor: Preprocessor, reference_levels: dict[str, str]
) -> list[_Term]:
    """The intercept, followed by the terms of each feature in the dataset's order."""
    schema = dataset.schema
    terms_by_feature: dict[int, list[_Term]] = defaultdict(list)
    indicators_by_feature: dict[int, dict[int, OutputColumn]] = {}
    # The intercept absorbs the centering of numeric features, and the reference levels.
    intercept_multipliers = {0: 1.0}
    for design_column, column in enumerate(preprocessor.get_output_columns(schema.features), 1):
        name = column.feature.name
        if column.is_missing_indicator:
            term_name = f"{name}: {column.category} vs {_OBSERVED_LEVEL}"
            term = _Term(term_name, {design_column: 1.0}, name, column.category, _OBSERVED_LEVEL)
            terms_by_feature[column.feature_index].append(term)
        elif column.category is not None:
            indicators_by_feature.setdefault(column.feature_index, {})[design_column] = column
        elif column.is_constant:
            assert column.fill_value is not None
            constant = (column.fill_value - column.shift) * column.scale_factor
            intercept_multipliers[design_column] = constant
        elif column.scale_factor:
            intercept_multipliers[design_column] = -column.shift * column.scale_factor
            unit_scale = schema.divide_by if column.feature.kind == "number" else 1
            term = _Term(
                column.name,
                {design_column: column.scale_factor / unit_scale},
                column=name,
                imputed_value=None if column.fill_value is None else column.fill_value * unit_scale,
            )
            terms_by_feature[column.feature_index].append(term)
    for feature_index, indicators in indicators_by_feature.items():
        reference_column, terms_by_feature[feature_index] = _build_treatment_contrasts(
            dataset, feature_index, indicators, reference_levels
        )
        intercept_multipliers[reference_column] = 1.0
    feature_terms = [*terms_by_feature[index] for index in sorted(terms_by_feature)]
    return [_Term(INTERCEPT_TERM, intercept_multipliers), *feature_terms]


def _build_treatment_contrasts(
    dataset: Dataset,
    feature_index: int,
    indicators: dict[int, OutputColumn],
    reference_levels: dict[str, str],
) -> tuple[int, list[_Term]]:
    """The design column of a feature's reference level, and a term for each other level.

    `indicators` holds the feature's one-hot columns, by their index in the design matrix.
    """
    feature = dataset.schema.fields[feature_index]
    row_codes = dataset.values[dataset.development_rows, feature_index]
    frequencies = Counter(row_codes.tolist())
    requested_level = reference_levels.get(feature.name)
    priorities = {
        design_column: (column.category == requested_level, frequencies[column.category_code])
        for design_column, column in indicators.items()
    }
    reference_column = max(priorities, key=priorities.__getitem__)
    reference = indicators[reference_column].category
    contrasts = {
        column.category: {design_column: 1.0, reference_column: -1.0}
        for design_column, column in indicators.items()
        if design_column != reference_column
    }
    encoded_codes = np.array([column.category_code for column in indicators.values()])
    has_indicator = np.isin(np.nan_to_num(row_codes, nan=MISSING_CODE), encoded_codes)
    if not has_indicator.all():
        contrasts["(other)"] = {reference_column: -1.0}
    return reference_column, [
        _Term(f"{feature.name}: {level} vs {reference}", contrast, feature.name, level, reference)
        for level, contrast in contrasts.items()
    ]

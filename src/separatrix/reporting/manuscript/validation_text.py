"""Builds the sentences of the methods text on validation and analyses.

Each builder yields the fragments of one sentence for one dataset, in lower case and without a
final period, or nothing if the sentence does not apply.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from separatrix.analysis.odds_ratios import TermStatus
from separatrix.analysis.subgroups import MIN_SUBGROUP_CLASS_SIZE, MIN_SUBGROUP_SIZE
from separatrix.config.study import DatasetConfig
from separatrix.data.audit.decisions import DecisionKind
from separatrix.data.config import ColumnRef, is_column
from separatrix.metrics.classification import METRICS
from separatrix.reporting.manuscript.model_text import rules_out_imbalance_correction
from separatrix.reporting.manuscript.sample_size_text import describe_events_per_parameter
from separatrix.reporting.study_summary import DatasetResults
from separatrix.utils.formatting import format_count, format_identifier, format_list

MAX_LISTED_NAMES = 100


@dataclass(frozen=True)
class Citation:
    key: str  # in references.bib


type TextFragment = str | Citation


def describe_class_imbalance(results: DatasetResults) -> Iterator[TextFragment]:
    if rules_out_imbalance_correction(results.config):
        yield "no model used class weights or resampling to correct class imbalance"


def describe_model_output(results: DatasetResults) -> Iterator[TextFragment]:
    if results.recommended_model:
        yield "models output class probabilities where they can, and otherwise scores or labels; "
        yield "accuracy and confusion matrices use each model's top-ranked class"


def describe_validation(results: DatasetResults) -> Iterator[TextFragment]:
    config, comparison = results.config, results.comparison
    if not comparison:
        return
    validation, split_config = config.validation, config.split_config
    decisions = results.dataset_summary.audit_decisions
    detected_times = (entry.columns[0] for entry in decisions if entry.kind is DecisionKind.TIME)
    time_column = validation.time if is_column(validation.time) else next(detected_times, None)
    scheme = _describe_split_scheme(config, comparison.split_count, time_column)
    yield f"models were scored on shared splits, using {scheme}"
    is_time_series = time_column is not None
    has_given_splits = validation.test_file or validation.fold_column is not None
    if has_given_splits or is_time_series or split_config.holdout:
        train_sizes, test_sizes = (
            format_list(dict.fromkeys(f"{size:,}" for size in sizes))
            for sizes in comparison.split_sizes
        )
        yield f" ({train_sizes} rows for training; {test_sizes} for testing)"
    if any(model.tune for model in config.models.values()):
        inner_folds = "forward inner folds" if is_time_series else "inner folds"
        yield f", with tuning nested in {split_config.inner_folds} {inner_folds}"
    if is_column(validation.group):
        yield f"; rows with one value of {validation.group} were kept together in every drawn split"
    for decision in decisions:
        change = decision.describe_change(has_fixed_split=bool(has_given_splits))
        yield f"; {change[0].lower()}{change[1:]}"
        if decision.scores:
            yield f" ({decision.scores})"
    if comparison.duplicate_row_count:
        duplicates = format_count(comparison.duplicate_row_count, "duplicate row")
        yield f"; {duplicates} stayed with their originals"


def _describe_split_scheme(
    config: DatasetConfig, split_count: int, time_column: ColumnRef | None
) -> str:
    validation, split_config = config.validation, config.split_config
    if validation.test_file:
        return "a separate test file"
    splits = format_count(split_count, "split")
    if validation.fold_column is not None:
        return f"the {splits} given by the column {validation.fold_column}"
    if time_column is not None:
        return f"{splits} forward in {time_column}"
    stratified = "stratified " if split_config.stratify else ""
    repeated = f", repeated {split_config.repeats} times" if split_config.repeats > 1 else ""
    if split_config.holdout:
        return f"a {stratified}holdout of {split_config.holdout:.0%} of the rows{repeated}"
    return f"{stratified}{split_config.folds}-fold cross-validation{repeated}"


def describe_statistics(results: DatasetResults) -> Iterator[TextFragment]:
    comparison, ranked_model_count = results.comparison, len(results.tables["comparisons"])
    if not comparison or not ranked_model_count:
        return
    has_several_splits = comparison.split_count > 1
    yield f"the main measure was {METRICS[comparison.metric].label}"
    if has_several_splits:
        yield f", {comparison.aggregation.value}"
    yield ", with 95% intervals from the influence of each held-out row or group"
    if has_several_splits:
        yield Citation("bayle2020")
        yield ", widened for the overlap of the folds"
    if ranked_model_count > 1:
        yield "; each model was compared with the best by a paired test, adjusted for all pairs, "
        yield f"and the simplest within {results.config.validation.margin:g} of it was chosen"


def describe_permutation_test(results: DatasetResults) -> Iterator[TextFragment]:
    tested_model_count = sum(row["p"] is not None for row in results.tables["permutation"])
    if not tested_model_count:
        return
    permutations = format_count(results.config.validation.permutations, "shuffle")
    yield "scores were tested against chance by repeating the whole validation, with any "
    yield f"selection and tuning, on {permutations} of the labels"
    if results.comparison and results.comparison.is_grouped:
        yield ", in which groups of one class exchanged labels whole and other groups "
        yield "were shuffled within themselves"
    if tested_model_count > 1:
        yield "; adjusted p-values refer to the best model of each shuffle"


def describe_sample_size(results: DatasetResults) -> Iterator[TextFragment]:
    if results.tables["learning_curve"] or results.config.validation.is_clinical:
        yield describe_events_per_parameter(results)
    if results.tables["learning_curve"]:
        yield ", and learning curves repeated tuning and fitting on 1/8, 1/4 and 1/2 of the rows"


def describe_contrasts(results: DatasetResults) -> Iterator[TextFragment]:
    contrasts = [
        f"{format_identifier(first)} against {format_identifier(second)}"
        for first, second in results.config.validation.contrasts
    ]
    if contrasts:
        yield f"the planned comparison of {format_list(contrasts, MAX_LISTED_NAMES)} "
        yield "used a paired test without adjustment"


def describe_threshold(results: DatasetResults) -> Iterator[TextFragment]:
    postprocessing = results.config.validation.postprocessing
    if not postprocessing or not postprocessing.threshold:
        return
    threshold, source = postprocessing.threshold, "on inner-fold predictions for the training rows"
    if threshold.probability is not None:
        yield f"rows with a risk of {threshold.probability:.3g} or more were called positive"
    elif threshold.sensitivity is not None:
        yield f"the threshold was chosen {source}, for a sensitivity of {threshold.sensitivity:g}"
    elif threshold.specificity is not None:
        yield f"the threshold was chosen {source}, for a specificity of {threshold.specificity:g}"
    else:
        yield f"the threshold maximized Youden's index {source}"
    yield ", and the decisions were judged by net benefit"
    yield Citation("vickers2006")


def describe_calibration(results: DatasetResults) -> Iterator[TextFragment]:
    if results.tables["calibration"]:
        if results.config.validation.recalibrate:
            yield "risks were recalibrated by a logistic fit to inner-fold predictions, and "
        yield "held-out calibration was measured by its slope, its intercept with the slope "
        yield "fixed at 1, and the ratio of observed to expected events"


def describe_odds_ratios(results: DatasetResults) -> Iterator[TextFragment]:
    if any(row["status"] is TermStatus.OK for row in results.tables["odds_ratios"]):
        yield "odds ratios of unpenalized logistic models have Wald intervals"
        if results.comparison and results.comparison.is_grouped:
            yield ", with sandwich variances over the groups"


def describe_subgroups(results: DatasetResults) -> Iterator[TextFragment]:
    if columns := dict.fromkeys(row["column"] for row in results.tables["subgroups"]):
        yield (
            f"held-out scores were also computed by {format_list(columns)}, where a subgroup of "
            f"under {MIN_SUBGROUP_SIZE}, or under {MIN_SUBGROUP_CLASS_SIZE} in a class, is too "
            "small to judge"
        )


SENTENCE_BUILDERS = (
    describe_class_imbalance,
    describe_model_output,
    describe_validation,
    describe_statistics,
    describe_permutation_test,
    describe_sample_size,
    describe_contrasts,
    describe_threshold,
    describe_calibration,
    describe_odds_ratios,
    describe_subgroups,
)

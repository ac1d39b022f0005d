"""Runs all analyses of one dataset's models."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from separatrix.analysis.calibration import (
    build_calibration_curve_rows,
    build_calibration_rows,
    build_risk_histogram_rows,
)
from separatrix.analysis.cohort import build_cohort_rows
from separatrix.analysis.contrasts import build_contrast_rows
from separatrix.analysis.diagnostics import diagnose_analyses
from separatrix.analysis.learning_curve import build_learning_curve_rows
from separatrix.analysis.odds_ratios import (
    build_odds_ratio_rows,
    supports_odds_ratios,
)
from separatrix.analysis.partial_dependence import build_partial_dependence_rows
from separatrix.analysis.permutation_test.p_values import build_permutation_test_rows
from separatrix.analysis.subgroups import build_subgroup_rows
from separatrix.analysis.thresholds import build_decision_curve_rows, build_threshold_rows
from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.data.dataset import Covariate
from separatrix.diagnostics.base import Diagnostic
from separatrix.model_selection.config import AnalysisConfig
from separatrix.model_selection.learning_curve import LearningCurvePoint
from separatrix.models.pipeline import FittedPipeline
from separatrix.serialization.archive import SavedModel
from separatrix.utils.io import Tables
from separatrix.utils.typing import Array

_MAX_FOCUS_MODELS = 4
_POSITIVE_CLASS_TABLES = ("odds_ratios", "calibration", "thresholds")


@dataclass(frozen=True)
class AnalysisResult:
    """The result of `run_analyses`."""

    focus_models: list[str]  # shown in the figures and in the manuscript's tables
    target_name: str
    positive_label: str
    recalibrations: dict[str, list[float]]  # intercept and slope, by saved logistic model
    tables: Tables
    curves: Tables  # used only by figures
    null_scores: Mapping[str, Array]  # by model, each of shape (permutations,)
    diagnostics: list[Diagnostic]

    @property
    def outcome(self) -> str:
        """The event that risks and odds refer to, such as "survived = 1"."""
        return f"{self.target_name} = {self.positive_label}"


def run_analyses(
    evaluations: EvaluationSet,
    recommended_model: str | None,
    config: AnalysisConfig,
    load_saved_model: Callable[[str], SavedModel],
    covariates: Sequence[Covariate] = (),
    learning_curve_points: Mapping[str, list[LearningCurvePoint]] | None = None,
    null_scores: Mapping[str, Array] | None = None,
) -> AnalysisResult:
    """Build the analysis tables and curves from stored predictions and saved models.

    Parameters
    ----------
    evaluations : EvaluationSet
    recommended_model : str or None
        A focus model, unless `config.focus` is set.
    config : AnalysisConfig
    load_saved_model : callable
        Takes a model name. Called only for odds ratios and partial dependence.
    covariates : sequence of Covariate
        The columns that define subgroups.
    learning_curve_points : mapping of str to list of LearningCurvePoint, optional
        By model name; an ensemble uses those of its members.
    null_scores : mapping of str to ndarray of shape (permutations,), optional
        Scores on permuted labels, by model name.

    Returns
    -------
    AnalysisResult
    """
    dataset, null_scores = evaluations.dataset, null_scores or {}
    odds_ratio_rows, recalibrations = [], {}
    for name, result in evaluations.models.items():
        if not supports_odds_ratios(result, dataset):
            continue
        saved_model = load_saved_model(name)
        pipeline, postprocessor = saved_model.classifier, saved_model.postprocessor
        assert isinstance(pipeline, FittedPipeline)
        odds_ratio_rows += build_odds_ratio_rows(evaluations, name, pipeline, config.reference)
        if postprocessor and postprocessor.recalibration:
            recalibrations[name] = postprocessor.recalibration
    tables = {
        "contrasts": list(build_contrast_rows(evaluations, config.contrasts)),
        "odds_ratios": odds_ratio_rows,
        "calibration": list(build_calibration_rows(evaluations)),
        "thresholds": list(build_threshold_rows(evaluations)),
        "subgroups": list(build_subgroup_rows(evaluations, covariates)),
        "cohort": list(build_cohort_rows(dataset, covariates)),
        "learning_curve": list(build_learning_curve_rows(evaluations, learning_curve_points or {})),
        "permutation": list(build_permutation_test_rows(evaluations, null_scores)),
    }
    positive_label = dataset.schema.classes[evaluations.positive_class]
    for table_name in _POSITIVE_CLASS_TABLES:
        tables[table_name] = [{"class": positive_label} | row for row in tables[table_name]]
    focus_models = _select_focus_models(evaluations, recommended_model, config)
    return AnalysisResult(
        focus_models=focus_models,
        target_name=dataset.schema.target,
        positive_label=positive_label,
        recalibrations=recalibrations,
        tables=tables,
        curves=_build_curves(evaluations, focus_models, load_saved_model),
        null_scores=null_scores,
        diagnostics=diagnose_analyses(tables, focus_models),
    )


def _select_focus_models(
    evaluations: EvaluationSet, recommended_model: str | None, config: AnalysisConfig
) -> list[str]:
    contrasted_names = [*pair for pair in config.contrasts]
    default_names = list(dict.fromkeys([recommended_model, *contrasted_names]))
    requested_names = config.focus or default_names[:_MAX_FOCUS_MODELS]
    focus_models = [
        name
        for name, result in evaluations.successful_models.items()
        if name in requested_names and not result.is_baseline
    ]
    return sorted(focus_models, key=requested_names.index)


def _build_curves(
    evaluations: EvaluationSet,
    focus_models: list[str],
    load_saved_model: Callable[[str], SavedModel],
) -> Tables:
    probabilistic_models = [
        name for name in focus_models if name in evaluations.positive_probabilities
    ]
    return {
        "calibration": [
            *build_calibration_curve_rows(evaluations, name) for name in probabilistic_models
        ],
        "risks": [*build_risk_histogram_rows(evaluations, name) for name in probabilistic_models],
        "decisions": list(build_decision_curve_rows(evaluations, probabilistic_models)),
        "effects": [
            *build_partial_dependence_rows(evaluations, name, load_saved_model(name))
            for name in focus_models
            if evaluations.models[name].has_model
        ],
    }

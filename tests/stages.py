"""Runs one dataset's stages as functions, which is much faster than the workflow."""

from dataclasses import dataclass

lazy import pandas as pd

from separatrix.analysis.permutation_test.null_distribution import PermutationTest
from separatrix.analysis.runner import run_analyses
from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.comparison.model_comparison import compare_models
from separatrix.config.data_validation import validate_dataset
from separatrix.config.resolution import resolve_study
from separatrix.data.covariates import read_covariates
from separatrix.data.loading import read_dataset
from separatrix.data.split_columns import SplitColumns
from separatrix.inference.predictor import load_model
from separatrix.model_selection.averaging import average_results, combine_refits
from separatrix.model_selection.cross_validation import cross_validate, serialize_refit
from separatrix.model_selection.learning_curve import compute_learning_curve_points
from separatrix.model_selection.splitters import draw_splits
from separatrix.model_selection.threshold_tuning import tune_postprocessing
from separatrix.serialization.archive import read_model, replace_postprocessor


@dataclass
class AnalyzedStudy:
    directory: object
    evaluations: object
    comparison: object
    analysis: object

    def get_table(self, name):
        return pd.DataFrame((self.comparison.tables | self.analysis.tables)[name])

    def get_summary_row(self, model, metric):
        rows = self.comparison.tables["summary"]
        return next(row for row in rows if (row["model"], row["metric"]) == (model, metric))

    def load_predictor(self, name):
        return load_model(self.directory / f"{name}.model")


def run_analysis_stages(directory, frame, models, test_frame=None, dataset=None, **validation):
    """`dataset` and `validation` hold keys of the corresponding sections of a study file."""
    data_path, test_path = directory / "t.csv", None
    frame.to_csv(data_path, index=False)
    if test_frame is not None:
        test_path = directory / "test.csv"
        test_frame.to_csv(test_path, index=False)
        validation["test_file"] = test_path.name
    entry = {"source": data_path.name, "target": "label"} | (dataset or {})
    study = {"datasets": {"t": entry}, "costs": [], "models": models, "validation": validation}
    config = resolve_study(study, "study", directory, True).datasets["t"]
    return run_model_stages(config, directory)


def run_model_stages(config, directory):
    validation = config.validation
    data_path = directory / config.source.source
    test_path = validation.test_file and directory / validation.test_file
    read_arguments = config.read_options, config.column_config
    split_columns = SplitColumns(
        validation.group,
        validation.fold_column,
        test_path,
        validation.time,
        config.split_config.group_copies,
        config.has_split_seed,
    )
    dataset = read_dataset(data_path, *read_arguments, split_columns)
    validate_dataset(dataset, config.build_requirements([]))
    splits = draw_splits(dataset, config.split_config, 0)
    results = _evaluate_and_save_models(config, dataset, splits, directory)
    has_threshold = validation.threshold is not None
    evaluations = EvaluationSet(dataset, splits, results, validation.scoring, has_threshold)
    comparison = compare_models(evaluations, validation.margin)
    learning_curve_points = {
        name: compute_learning_curve_points(dataset, splits, model, validation.scoring, 0)
        for name, model in config.learning_curve_models.items()
    }
    analysis = run_analyses(
        evaluations,
        comparison.recommended_model,
        validation.analysis,
        lambda name: read_model(directory / f"{name}.model"),
        read_covariates(dataset, data_path, test_path, *read_arguments, validation.subgroups),
        learning_curve_points,
        _compute_null_scores(config, evaluations) if validation.permutations else None,
    )
    return AnalyzedStudy(directory, evaluations, comparison, analysis)


def _compute_null_scores(config, evaluations):
    validation = config.validation
    models = {
        name: result.model
        for name, result in evaluations.successful_models.items()
        if not result.is_baseline
    }
    test = PermutationTest(
        evaluations.dataset,
        evaluations.splits,
        models,
        validation.scoring,
        config.split_config,
        validation.postprocessing,
    )
    return test.compute_null_scores(0, range(validation.permutations))


def _evaluate_and_save_models(config, dataset, splits, directory):
    scoring, postprocessing = config.validation.scoring, config.validation.postprocessing
    positive_class = dataset.resolve_positive_class(config.validation.positive)
    raw_results, refits, final_results = {}, {}, {}
    ensembles_last = sorted(config.models.items(), key=lambda item: bool(item[1].members))
    for name, model in ensembles_last:
        if model.members:
            member_results = {member: raw_results[member] for member in model.members}
            raw_results[name] = average_results(model, member_results)
            refits[name] = combine_refits(model, map(refits.get, model.members))
        else:
            raw_results[name], refits[name] = cross_validate(dataset, splits, model, scoring, 0)
        result, archive = serialize_refit(raw_results[name], refits[name], dataset)
        if postprocessing:
            result = tune_postprocessing(
                result, dataset.classes, splits, positive_class, postprocessing
            )
        archive = replace_postprocessor(archive, result.postprocessor)
        (directory / f"{name}.model").write_bytes(archive)
        final_results[name] = result
    return final_results

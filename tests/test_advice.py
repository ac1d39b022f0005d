"""A suggested fix changes only what its diagnostic concerns, and resolves the diagnostic."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import yaml
from in_process_study import InProcessStudy
from support import make_mixed_frame

from separatrix.diagnostics.base import Diagnostic, DiagnosticKind
from separatrix.reporting.advice import GUIDANCE, Severity, build_advice
from separatrix.reporting.resolved_config import build_resolved_config, format_config_summary
from separatrix.reporting.study_summary import StudyResults
from separatrix.reporting.suggested_fixes import DiagnosticContext, remove_failed_entries

LOGISTIC = {"cost": "softmax"}
ROW_INDICES = np.arange(150)
NOISE_COLUMNS = {
    f"noise {index}": values
    for index, values in enumerate(np.random.default_rng(0).normal(size=(90, 150)))
}


def make_models_section(**models):
    return {"models": {"plain": LOGISTIC} | models}


def repeat_values(*values):
    return np.array(values)[ROW_INDICES % len(values)]


NOISY_LABELS = ROW_INDICES % 2 + ROW_INDICES % 7 / 100
CASES = {  # by kind: the columns to add to the table, and the settings to add to the study
    "leak": ({"outcome: late": NOISY_LABELS}, make_models_section()),
    "left out": ({"id": ROW_INDICES}, {}),
    "subjects": ({"patient_id": ROW_INDICES // 3}, {}),
    "merged labels": ({"label": repeat_values("Yes", "yes", "no")}, {}),
    "merged values": ({"sex": repeat_values("Male", "male", "female")}, {}),
    "limits": ({"dose": np.where(ROW_INDICES % 30, ROW_INDICES % 47 / 10 + 1, "<0.3")}, {}),
    "units": ({"dose": [f"{index % 47} mg" for index in ROW_INDICES]}, {}),
    "label": ({"label": repeat_values("EU", "AS", "NA")}, {}),
    "stray labels": ({"label": repeat_values("yes", "no", "NA")}, {}),
    "category": ({"region": repeat_values("EU", "AS", "NA", "")}, {}),
    "rare class": (
        {"label": np.where(ROW_INDICES < 6, "rare", ROW_INDICES % 2)},
        make_models_section() | {"validation": {"folds": 7}},
    ),
    "failed": ({}, make_models_section(bad={"estimator": "sklearn.svm.SVC", "params": {"C": -1}})),
    "not converged": (
        {},
        make_models_section(truncated=LOGISTIC | {"optimizer": "lbfgs", "iterations": 1}),
    ),
    "approximated": ({}, make_models_section(sampled=LOGISTIC | {"max_rows": 30})),
    "grid edge": (
        {},
        make_models_section(tuned=LOGISTIC | {"tune": {"l2": [30, 1, 0.1]}, "metric": "log_loss"}),
    ),
    "grid failed": ({}, make_models_section(neighbours={"tune": {"n_neighbors": [500, 15]}})),
    "no better than majority": (
        {},
        make_models_section(constant=LOGISTIC | {"l2": 1e9, "columns": ["weight"]}),
    ),
    "overfitting": (NOISE_COLUMNS, make_models_section()),
    "diverged": ({}, {"costs": ["least_squares", "hinge"], "optimizers": {"gd": {"step": 99}}}),
}


def apply_patch(study, patch):
    """Apply `patch` as a user would: a bare entry is unchanged, and an omitted one is removed."""
    patched = dict(study)
    for key, value in patch.items():
        if key in ("models", "optimizers"):
            patched[key] = {name: study[key][name] | (entry or {}) for name, entry in value.items()}
        elif isinstance(value, dict):
            patched[key] = apply_patch(study.get(key, {}), value)
        else:
            patched[key] = value
    return patched


def make_study(directory, columns, settings):
    frame = pd.DataFrame(dict(make_mixed_frame().items()) | columns)
    frame.to_csv(directory / "t.csv", index=False)
    study = {"datasets": {"t": {"source": "t.csv", "target": "label"}}, "costs": [], "models": {}}
    return InProcessStudy(study | settings, directory)


def get_advice(study, kind):
    diagnostics = study.dataset_results.diagnostics
    messages = [diagnostic.message for diagnostic in diagnostics if diagnostic.kind == kind]
    advice_items = build_advice(study.study_results, "mine.yaml")
    return [advice for advice in advice_items if advice.message in messages]


def get_patch(study, kind):
    (advice,) = get_advice(study, kind)
    return yaml.safe_load(advice.patch_yaml)


@pytest.mark.parametrize("kind", CASES)
def test_patch_resolves_the_diagnostic(kind, tmp_path):
    original = make_study(tmp_path, *CASES[kind])
    (advice,) = get_advice(original, kind)
    assert advice.action.endswith("in mine.yaml:")
    assert (advice.severity == Severity.CRITICAL) == (kind == "leak")
    patch = yaml.safe_load(advice.patch_yaml)
    patched = InProcessStudy(apply_patch(original.content, patch), tmp_path)
    assert get_advice(patched, kind) == []
    assert ("plain" in patched.dataset_config.models) == ("plain" in original.dataset_config.models)


def test_fix_ignores_a_model_whose_name_is_a_word_of_the_message(tmp_path):
    models = {"limited": LOGISTIC | {"max_rows": 30}, "sample": LOGISTIC, "rows": LOGISTIC}
    study = make_study(tmp_path, {}, {"models": models})
    assert "trains on a sample" in get_advice(study, "approximated")[0].message
    expected = {"limited": {"max_rows": 150}, "sample": None, "rows": None}
    assert get_patch(study, "approximated") == {"models": expected}


def test_fix_ignores_a_column_whose_name_is_a_quoted_value(tmp_path):
    columns = {"sex": repeat_values("Male", "male", "female"), "male": ROW_INDICES % 7}
    patch = get_patch(make_study(tmp_path, columns, {}), "merged values")
    assert patch == {"datasets": {"t": {"as_written": ["sex"]}}}


def test_fix_ignores_a_column_name_that_is_a_missing_marker(tmp_path):
    columns = {"null": repeat_values("EU", "AS", "NA", "")}
    patch = get_patch(make_study(tmp_path, columns, {}), "category")
    assert patch == {"datasets": {"t": {"missing": ["NA"]}}}


def test_fix_includes_columns_that_the_message_abbreviates(tmp_path):
    columns = {f"outcome {index}": NOISY_LABELS for index in range(15)}
    study = make_study(tmp_path, columns, make_models_section())
    assert "4 more" in get_advice(study, "leak")[0].message
    assert get_patch(study, "leak") == {"datasets": {"t": {"drop": list(columns)}}}


@pytest.mark.parametrize("failed_model", ["bad", "ensemble"])
def test_failed_model_is_removed_with_its_ensemble(failed_model, tmp_path):
    study = make_study(tmp_path, *CASES["failed"])
    results = study.dataset_results
    settings = study.content["models"] | {"ensemble": {"members": ["plain", "bad"]}}
    config = InProcessStudy(study.content | {"models": settings}, tmp_path).dataset_config
    results = replace(results, config=config)
    results.tables["models"].append({"model": "ensemble", "status": "failed"})
    diagnostic = Diagnostic(DiagnosticKind.FAILED, "", models=(failed_model,))
    context = DiagnosticContext(StudyResults({"t": results}, None, []), "t", diagnostic)
    assert remove_failed_entries(context) == {"models": {"plain": {}}}


@pytest.mark.parametrize("kind", CASES)
def test_advice_does_not_depend_on_the_message(kind, tmp_path):
    study = make_study(tmp_path, *CASES[kind]).study_results
    expected = [replace(advice, message="") for advice in build_advice(study, None)]
    diagnostics = study.datasets["t"].diagnostics
    diagnostics[:] = [replace(diagnostic, message="") for diagnostic in diagnostics]
    assert build_advice(study, None) == expected


def test_every_kind_in_a_report_has_guidance():
    prediction_only_kinds = {DiagnosticKind.UNSEEN_CATEGORY, DiagnosticKind.BLANK_COLUMN}
    assert set(DiagnosticKind) - set(GUIDANCE) == prediction_only_kinds


def test_diagnostic_without_guidance_is_shown(tmp_path):
    results = make_study(tmp_path, {}, {}).dataset_results
    diagnostic = Diagnostic(DiagnosticKind.BLANK_COLUMN, "Look {here}.")
    dataset_summary = replace(results.dataset_summary, diagnostics=[diagnostic])
    results = replace(results, dataset_summary=dataset_summary)
    (advice,) = build_advice(StudyResults({"t": results}, None, []), None)
    assert advice.message == "Look {here}."
    assert (advice.severity, advice.patch_yaml) == (Severity.UNKNOWN, "")
    assert "separatrix.run" in advice.action


def test_notices_table_has_its_public_columns(tmp_path):
    study = make_study(tmp_path, {"id": ROW_INDICES}, CASES["diverged"][1])
    columns = {row["kind"]: list(row) for row in study.study_results.get_table("notices")}
    assert columns == {
        "diverged": ["dataset", "kind", "notice", "cost", "optimizer"],
        "left out": ["dataset", "kind", "notice"],
    }


def test_forest_is_not_reported_as_overfitting(tmp_path):
    study = make_study(tmp_path, {}, {"models": {"forest": {"params": {"n_estimators": 10}}}})
    assert study.dataset_results.tables["models"][0]["train_accuracy"] > 0.95
    assert get_advice(study, "overfitting") == []


def test_resolved_config_has_the_selected_value_and_not_the_first_candidate(tmp_path):
    config = build_resolved_config(make_study(tmp_path, *CASES["grid edge"]).dataset_results)
    model = config["models"]["tuned"]
    assert (model["training"]["l2"], model["chosen"]) == (0.1, {"l2": 0.1})
    summary = yaml.safe_load(format_config_summary(config))
    assert summary["models"]["tuned"]["training"]["l2"] == 0.1

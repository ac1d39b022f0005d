"""The checklist has each TRIPOD+AI item once, and claims only what the output contains."""

import re
from dataclasses import replace
from string import ascii_lowercase

import pytest
from in_process_study import InProcessStudy
from stages import run_analysis_stages
from support import make_mixed_frame

from separatrix.reporting.manuscript.methods_text import build_methods_text, render_paragraph
from separatrix.reporting.manuscript.tripod_checklist import build_tripod_checklist
from separatrix.reporting.study_summary import StudyResults

# From Table 2 of Collins et al., BMJ 2024;385:e078378, which has 27 items and 52 subitems.
SUBITEM_COUNTS = {3: 3, 5: 2, 6: 3, 8: 3, 9: 3, 12: 7, 18: 6, 20: 3, 23: 2, 27: 3}
ITEM_NUMBERS = [
    f"{number}{letter}"
    for number in range(1, 28)
    for letter in ascii_lowercase[: SUBITEM_COUNTS.get(number, 0)] or [""]
]
LOGISTIC = {"cost": "softmax"}
COVERAGE_BY_HEADING = {
    "TRIPOD+AI items that the output covers": "full",
    "Items that it covers in part": "partial",
    "Items left to the author": "none",
}


def build_results(directory, model, test_frame=None, **validation):
    stages = run_analysis_stages(
        directory, make_mixed_frame(), {"m": model}, test_frame, **validation
    )
    if test_frame is not None:
        validation["test_file"] = "test.csv"
    content = {"datasets": {"t": {"source": "t.csv", "target": "label"}}, "costs": []}
    study = InProcessStudy(content | {"models": {"m": model}, "validation": validation}, directory)
    return replace(study.dataset_results, comparison=stages.comparison, analysis=stages.analysis)


def get_coverages(*datasets):
    study = StudyResults({str(index): results for index, results in enumerate(datasets)}, None, [])
    coverages = []
    for heading, items in build_tripod_checklist(study).items():
        for item in items:
            number, first, last = re.match(r"Item (\d+)([a-z]?)–?([a-z]?):", item).groups()
            letters = [letter for letter in ascii_lowercase if first <= letter <= (last or first)]
            coverages += [(number + end, COVERAGE_BY_HEADING[heading]) for end in letters or [""]]
    assert sorted(number for number, _ in coverages) == sorted(ITEM_NUMBERS)
    assert len(coverages) == 52
    return dict(coverages)


def test_subgroups_and_a_test_file_cover_their_own_items(tmp_path):
    plain = build_results(tmp_path, LOGISTIC)
    extended = build_results(tmp_path, LOGISTIC, make_mixed_frame(1), subgroups=["colour"])
    before, after = get_coverages(plain), get_coverages(extended)
    changes = {item: (before[item], after[item]) for item in after if before[item] != after[item]}
    assert changes == {"12g": ("none", "full"), "20c": ("none", "full"), "23a": ("partial", "full")}
    assert (after["14"], after["15"]) == ("none", "partial")
    assert get_coverages(plain, extended) == before


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (LOGISTIC, "full"),
        (LOGISTIC | {"class_weight": "balanced"}, "none"),
        (LOGISTIC | {"tune": {"class_weight": [None, "balanced"]}}, "none"),
        ({"estimator": "sklearn.svm.SVC", "params": {"class_weight": "balanced"}}, "none"),
        ({"estimator": "sklearn.naive_bayes.GaussianNB", "params": {"priors": [0.5, 0.5]}}, "none"),
    ],
)
def test_imbalance_is_covered_only_if_the_methods_text_rules_it_out(model, expected, tmp_path):
    results = build_results(tmp_path, model)
    text = render_paragraph(build_methods_text(StudyResults({"t": results}, None, [])), str, "")
    assert get_coverages(results)["13"] == expected
    assert ("class imbalance" in text) == (expected == "full")


def test_no_result_is_claimed_if_every_model_failed(tmp_path):
    results = build_results(tmp_path, {"estimator": "sklearn.svm.SVC", "params": {"C": -1}})
    coverages = get_coverages(results)
    assert {coverages[item] for item in ("12a", "12c", "15", "22", "23a")} == {"none"}

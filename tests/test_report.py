"""The report of a study with failed models, runs and checks, tested in a browser."""

import json

import numpy as np
import pytest
from browser import assert_links_resolve, expand_details, open_report
from support import Workspace, make_mixed_frame

LONG_COLUMN_NAME = "mean concentration of the second marker in serum at admission (mg per litre)"
LONG_MODEL_NAME = "a_logistic_regression_with_a_name_that_is_much_too_long_for_any_panel"
CLASSES = ["discharged home without any further treatment", "readmitted within thirty days"]


@pytest.fixture(scope="module")
def failing_study(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("failing_study"))
    frame = make_mixed_frame(labels=CLASSES).rename(columns={"size": LONG_COLUMN_NAME})
    frame.assign(id=np.arange(len(frame))).to_csv(workspace.directory / "visits.csv", index=False)
    check = {"table": "datasets", "column": "rows"}
    workspace.write_study(
        {
            "datasets": {"visits": {"source": "visits.csv", "target": "label"}},
            "costs": ["least_squares"],
            "optimizers": {"cg": None, "wild": {"method": "gd", "step": 100}},
            "models": {
                "majority": None,
                LONG_MODEL_NAME: {
                    "cost": "softmax",
                    "tune": {"l2": [1000, 0.1]},
                    "metric": "log_loss",
                },
                "broken": {"estimator": "sklearn.svm.SVC", "params": {"C": -1}},
            },
            "validation": {"folds": 3},
            "predict": {"again": {"source": "visits.csv"}},
            "checks": [
                check | {"name": "all rows", "equals": 150},
                check | {"name": "too hopeful", "min": 1000},
            ],
            "figures": {"formats": ["png"]},
        }
    )
    workspace.run("--keep-going", succeeds=False)
    return workspace


@pytest.fixture(params=[1366, 375])
def page(failing_study, request):
    with open_report(failing_study.results / "report.html", request.param) as page:
        yield page


def test_report_is_short_until_details_are_expanded(page, failing_study):
    assert page.locator("h2").first.inner_text() == "The answer"
    assert page.locator("figure:visible").count() == 4
    checks, models = page.locator("table:visible").all()
    assert "FAILED" in checks.inner_text()
    assert models.locator("tbody tr").first.locator("td").first.inner_text() == LONG_MODEL_NAME
    assert (
        page.locator("h3:text('Costs and optimizers') + p")
        .inner_text()
        .startswith("Fastest to settle: cg (conjugate gradients) for least_squares")
    )
    expand_details(page)
    figure_paths = list((failing_study.results / "figures").rglob("*.png"))
    assert page.locator("figure:visible").count() == len(figure_paths)
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 100)")
    assert_links_resolve(page, failing_study.results)


def test_diagnostic_links_to_its_suggested_fix(page):
    for message, patch in (
        ("broken failed", f"{LONG_MODEL_NAME}:  # as it is"),
        ("wild diverged", "wild: {step: {least_squares: null}}"),
        ("Left out: 'id'", "visits: {keep: [id]}"),
    ):
        page.locator(".notices").first.locator("li", has_text=message).get_by_text(
            "What to do"
        ).click()
        notice = page.locator("li:target")
        assert "The answer holds" in notice.inner_text()
        assert "in study.yaml:" in notice.inner_text()
        assert patch in notice.locator("pre").inner_text()


def test_tables_sort_and_keep_row_names_visible(page):
    table = page.locator("table", has_text="adjusted p").first
    header = table.locator("th button").nth(1)
    assert "↕" in header.evaluate("button => getComputedStyle(button, '::after').content")
    for descending in (False, True):
        header.click()
        *score_cells, last_cell = table.locator("td:nth-child(2)").all_inner_texts()
        means = [float(text.split()[0]) for text in score_cells]
        assert (means, last_cell) == (sorted(means, reverse=descending), "failed")
    name_cell = table.locator("td").first
    initial_x = name_cell.bounding_box()["x"]
    table.locator("th").last.click()
    assert name_cell.bounding_box()["x"] == pytest.approx(initial_x, abs=1)
    assert name_cell.bounding_box()["width"] < 0.6 * page.viewport_size["width"]


def test_figure_enlarges_and_navigation_stays_reachable(page):
    image = page.locator("figure:visible img").last
    image.click()
    assert page.locator("dialog img").bounding_box()["width"] > 1.4 * image.bounding_box()["width"]
    page.get_by_text("Close", exact=True).click()
    assert not page.locator("dialog").is_visible()
    if page.viewport_size["width"] < 600:
        page.get_by_text("↑ Contents").click()
    assert 0 <= page.locator("nav").bounding_box()["y"] < 400


def test_provenance_has_the_selected_hyperparameter(failing_study):
    settings = json.loads((failing_study.results / "provenance.json").read_text())["settings"]
    assert settings["datasets"]["visits"]["models"][LONG_MODEL_NAME]["training"]["l2"] == 0.1

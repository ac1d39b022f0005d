"""Special characters in names are escaped in the report, figures, tables and manuscript."""

import csv
import re
import shutil
import subprocess

import pandas as pd
import pytest
import yaml
from browser import assert_links_resolve, expand_details, open_report, require_program
from support import ROOT, Workspace, make_mixed_frame

CLASSES = ["<script>alert(1)</script>", "50% & up_", "$x^$", "=1+1", "a/b", "[groß] {中} \\ #~"]
COLUMNS = {"size": "$x^$ <img src=x>", "weight": "=SUM(A1)", "label": "_a/b"}
DATASET_NAME = "50% & it's $HOME"


@pytest.fixture(scope="module")
def special_study(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("special_study") / "a directory")
    frame = make_mixed_frame(labels=CLASSES).drop(columns="colour").rename(columns=COLUMNS)
    frame.to_csv(workspace.directory / "odd one.csv", index=False)
    study = yaml.safe_load((ROOT / "docs/manuscript/study.yaml").read_text())
    dataset = {"source": "odd one.csv", "target": "_a/b", "credit": "O'Brien & <Co> {"}
    study["datasets"] = {
        "flowers": dataset,
        DATASET_NAME: dataset | {"costs": ["softmax"], "optimizers": ["gd"], "models": {}},
    }
    study["figures"] |= {"class_errors": ["$x^$"], "formats": ["pdf", "svg"]}
    workspace.write_study(study)
    workspace.run()
    return workspace


def test_names_are_escaped_in_html(special_study):
    with open_report(special_study.results / "report.html", 375) as page:
        expand_details(page)
        assert page.locator("script").count() == 1
        assert set(page.locator("td").all_inner_texts()) >= {*CLASSES, *COLUMNS.values()}
        assert_links_resolve(page, special_study.results)


def test_every_figure_has_its_table(special_study):
    for path in (special_study.results / "figures").rglob("*.pdf"):
        assert len(pd.read_csv(path.with_suffix(".csv"))), path


def test_no_cell_is_a_formula(special_study):
    for path in special_study.results.rglob("*.csv"):
        with path.open() as stream:
            assert not [
                cell for row in csv.reader(stream) for cell in row if cell.startswith("=")
            ], path
    assert "'=1+1" in set(special_study.read_table("classes")["class"])


def test_figures_have_the_chosen_width_and_embedded_fonts(special_study):
    figures = list(special_study.results.rglob("*.pdf"))
    assert len(figures) > 15
    for path in figures:
        content = path.read_bytes()
        width = float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", content)[1])
        assert width == pytest.approx(85 / 25.4 * 72, abs=0.5)
        assert b"STIXGeneral" in content
        assert b"/FontFile2" in content
        assert b"/Type3" not in content


def test_the_example_manuscript_compiles_to_one_page(special_study):
    shutil.copy(ROOT / "docs/manuscript/manuscript.tex", special_study.directory)
    pdflatex = [
        require_program("pdflatex"),
        "-halt-on-error",
        "-interaction=nonstopmode",
        "manuscript",
    ]
    for command in (pdflatex, [require_program("bibtex"), "manuscript"], pdflatex, pdflatex):
        log = special_study.call(command, errors="replace")
    assert "undefined" not in log
    assert "(1 page" in log
    text = subprocess.check_output(
        [require_program("pdftotext"), special_study.directory / "manuscript.pdf", "-"], text=True
    )
    accuracy = (
        special_study.read_table("summary")
        .query("model == 'logistic' and metric == 'accuracy'")["mean"]
        .item()
    )
    assert f"reached {accuracy:.3f}" in " ".join(text.split())
    for name in [*CLASSES[:5], "[groß] {[U+4E2D]} \\ #~"]:
        assert name in text


def test_models_not_significantly_worse_are_bold(special_study):
    verdicts = special_study.read_table("comparisons").set_index("model").verdict
    bold = re.findall(
        r"^\| \*\*(\w+)\*\*", (special_study.results / "paper/flowers/models.md").read_text(), re.M
    )
    assert bold == verdicts.index[verdicts != "worse"].tolist()
    assert "majority" not in bold


def test_snakemake_report_lists_figures(special_study):
    special_study.run("--report", "snakemake.html")
    assert "confusion" in (special_study.directory / "snakemake.html").read_text()

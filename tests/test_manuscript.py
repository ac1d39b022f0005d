"""Builds the manual's example paper on a prediction model, from the data to a PDF."""

import shutil
import subprocess

from browser import require_program
from support import ROOT

EXAMPLE_DIRECTORY = ROOT / "docs" / "prediction-model"


def test_the_manuals_manuscript_compiles_with_the_studys_numbers(workspace):
    assert (EXAMPLE_DIRECTORY / "study.yaml").read_text() in (
        ROOT / "docs/prediction-models.md"
    ).read_text()
    shutil.copytree(EXAMPLE_DIRECTORY, workspace.directory, dirs_exist_ok=True)
    workspace.run()
    pdflatex = [
        require_program("pdflatex"),
        "-halt-on-error",
        "-interaction=nonstopmode",
        "manuscript",
    ]
    for command in (pdflatex, [require_program("bibtex"), "manuscript"], pdflatex, pdflatex):
        log = workspace.call(command, errors="replace")
    assert "undefined" not in log
    pdftotext = [require_program("pdftotext"), workspace.directory / "manuscript.pdf", "-"]
    text = " ".join(subprocess.check_output(pdftotext, text=True).split())
    contrast = workspace.read_table("contrasts").iloc[0]
    assert (
        f"added {contrast.estimate:.4f} ({contrast.ci_low:.4f} to {contrast.ci_high:.4f})" in text
    )
    assert "At a risk of 0.167" in text
    assert "housing: own vs rent" in text

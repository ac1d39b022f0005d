"""The docs' `sh`, `python`, `yaml` and `snakefile` blocks run here; `console` blocks cannot."""

import os
import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT, make_mixed_frame

from separatrix.config.checks import TABLE_COLUMNS, CheckConfig
from separatrix.config.figures import FigureConfig
from separatrix.config.parsing import get_field_names
from separatrix.config.resolution import DatasetMetadata, StudyMetadata
from separatrix.config.sources import DataSource
from separatrix.data.config import ColumnConfig, ReadOptions
from separatrix.model_selection.config import ValidationConfig
from separatrix.model_selection.split_config import SplitConfig
from separatrix.models.config import ModelConfig
from separatrix.optimization.config import TrainingConfig
from separatrix.optimizer_benchmark.config import OptimizerGridConfig
from separatrix.preprocessing.config import PreprocessingConfig

PAGES = [ROOT / "README.md", ROOT / "config/README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?:^`(\S+)`:\n\n)?^```(sh|python|yaml|snakefile)\n(.*?)^```", re.M | re.S)
TINY = {"datasets": {"iris": {"source": "builtin:iris"}}, "costs": [], "models": {}}


def get_page_id(page):
    return str(page.relative_to(ROOT))


def write_genes(directory):
    """A column for each sample, and their types in a second file."""
    samples, types = [f"s{n}" for n in range(30)], np.arange(30) % 2
    levels = np.random.default_rng(0).normal(size=(40, 30)) + 2 * np.outer(np.arange(40) < 3, types)
    genes = pd.Index([f"g{n}" for n in range(40)], name="gene")
    pd.DataFrame(levels.round(3), genes, samples).to_csv(directory / "expression.tsv", sep="\t")
    pd.DataFrame({"sample": samples, "type": types}).to_csv(directory / "samples.csv", index=False)


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=get_page_id)
def test_the_examples_run(page, workspace):
    make_mixed_frame().to_csv(workspace.directory / "table.csv", index=False)
    make_mixed_frame(1, 10).drop(columns="label").to_csv(
        workspace.directory / "new.csv", index=False
    )
    write_genes(workspace.directory)
    workspace.write_study(TINY)
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for number, (name, language, code) in enumerate(BLOCK.findall(page.read_text())):
        file = name or f"example{number}.{language}"
        (workspace.directory / file).write_text(code)
        command = {
            "sh": ["bash", "-e"],
            "python": [sys.executable],
            "yaml": ["separatrix", "run"],
            "snakefile": ["snakemake", "--cores", "2", "--snakefile"],
        }
        workspace.call([*command[language], file], env=path)
    for table in workspace.directory.glob("results/*/tables/notices.csv"):
        assert not re.search(",(failed|diverged),", table.read_text())


@pytest.mark.parametrize("page", PAGES, ids=get_page_id)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_every_key_table_and_rule_is_documented():
    config_classes = (
        TrainingConfig,
        ModelConfig,
        StudyMetadata,
        DatasetMetadata,
        DataSource,
        ReadOptions,
        ColumnConfig,
        PreprocessingConfig,
        OptimizerGridConfig,
        SplitConfig,
        ValidationConfig,
        FigureConfig,
        CheckConfig,
    )
    keys = get_field_names(*config_classes)
    reference = (ROOT / "config/README.md").read_text()
    assert {key for key in keys if f"`{key}`" not in reference} == {"options"}
    assert all(f"`{name}`" in (ROOT / "docs/results.md").read_text() for name in TABLE_COLUMNS)
    graph = (ROOT / "docs/architecture.md").read_text().split("```")[1]
    assert set(re.findall(r"\w+", graph)) - {"mermaid", "flowchart", "LR"} == {
        path.stem for path in ROOT.glob("scripts/*.py")
    }


def test_the_wheel_carries_the_workflow_and_the_data(workspace, tmp_path):
    workspace.call(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site packages")
    installed = {"PYTHONPATH": str(tmp_path / "site packages")}
    planned = workspace.run_separatrix("run", "--dry-run", env=installed)
    where = [sys.executable, "-c", "from separatrix.paths import HOME; print(HOME)"]
    assert str(tmp_path / "site packages/separatrix/bundle") in workspace.call(where, env=installed)
    assert re.search(r"^train +238$", planned, re.M)
    workspace.write_study(TINY | {"models": ["logistic"]})
    assert "results/study/report.html" in workspace.run_separatrix(
        "run", "study.yaml", env=installed
    )

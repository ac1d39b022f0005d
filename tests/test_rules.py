"""The workflow as Snakemake's users meet it: file targets, modules, and existing directories."""

import re
import sys

import pytest
from support import make_mixed_frame

import separatrix

STUDY = {
    "datasets": {"iris": {"source": "builtin:iris"}, "ring": {"source": "builtin:ring"}},
    "costs": ["softmax"],
    "optimizers": ["gd", "lbfgs"],
    "models": ["logistic", "adaline"],
}
SMALL = {"costs": [], "models": ["majority"], "figures": {"dpi": 50, "formats": ["png"]}}
MODULE = """
from separatrix.paths import HOME

module separatrix:
    snakefile: str(HOME / "workflow" / "Snakefile")
    config: {"study": "study.yaml"}

use rule * from separatrix as separatrix_*

rule clean:
    input: "raw.csv"
    output: "made.csv"
    shell: "grep -v green {input} > {output}"

rule all:
    default_target: True
    input: rules.separatrix_all.input
"""


@pytest.mark.parametrize(
    "target, jobs",
    [
        ("models/iris/logistic.model", "read 1 split 1 evaluate 1 tune_threshold 1"),
        ("histories/ring/softmax-gd.csv", "read 1 split 1 train 1"),
        ("tables/datasets.csv", "read 2 validate_data 2 write_data_tables 1"),
        ("tables/runs.csv", "read 2 split 2 train 4 compare_optimizers 2 write_runs_tables 1"),
        ("paper/iris/models.tex", "read 1 split 1 evaluate 2 tune_threshold 2 compare_models 1"),
        (
            "figures/ring",
            "read 1 validate_data 1 split 2 train 2 evaluate 2 tune_threshold 2 "
            "compare_models 1 analyze 1 plot_figures 1",
        ),
    ],
)
def test_a_target_builds_only_what_it_needs(target, jobs, workspace):
    workspace.write_study(STUDY)
    planned = workspace.call(
        workspace.build_snakemake_command(f"results/study/{target}", "--dry-run")
    )
    counts = set(re.findall(r"^(?!total)(\w+) +(\d+)$", planned, re.M))
    assert counts == set(re.findall(r"(\w+) (\d+)", jobs))
    assert not (workspace.directory / "results").exists()


def test_an_unknown_run_is_named(workspace):
    workspace.write_study(STUDY)
    workspace.run("results/study/histories/iris/softmax-gb.csv", succeeds=False)
    assert "Did you mean 'train/iris/softmax-gd'" in workspace.output
    assert "Traceback" not in workspace.output


def test_a_module_takes_a_table_that_another_rule_makes(workspace):
    workspace.write_study(SMALL | {"datasets": {"t": {"source": "made.csv", "target": "label"}}})
    (workspace.directory / "Snakefile").write_text(MODULE)
    command = [sys.executable, "-m", "snakemake", "--cores", "2"]
    for seed in (0, 1):
        (frame := make_mixed_frame(seed)).to_csv(workspace.directory / "raw.csv", index=False)
        workspace.call(command)
        assert workspace.read_table("datasets").rows.item() == (frame.colour != "green").sum()
    assert "Nothing to be done" in workspace.call(command)


def test_a_directory_that_we_never_made_is_left_alone(workspace):
    workspace.write_study(STUDY)
    (workspace.results / "paper").mkdir(parents=True)
    (workspace.results / "paper/methods.tex").write_text("mine")
    workspace.run(succeeds=False)
    assert "paper/methods.tex is not from this study" in workspace.output
    assert [path.read_text() for path in workspace.results.rglob("*.*")] == ["mine"]


def test_values_and_names_that_snakemake_would_trip_over(workspace):
    frame = make_mixed_frame().astype({"size": object})
    frame.loc[:1, "size"] = "0000-00-00", "="
    frame.to_csv(workspace.directory / "t.csv", index=False)
    (workspace.directory / "a: b.yaml").write_text(
        "name: study\ncosts: []\nmodels: [majority]\n"
        "datasets: {'x, y': {source: t.csv, target: label, missing: [0000-00-00, =]}}"
    )
    target = "results/study/tables/columns.csv"
    workspace.run_separatrix("run", "a: b.yaml", target, "--config", "seed=1")
    size = workspace.read_table("columns").iloc[0]
    assert (size.dataset, size.gaps) == ("x, y", make_mixed_frame()["size"].isna().sum() + 2)
    assert (workspace.results / "receipts/read/x_ y.json").exists()


def test_angle_brackets_are_no_path_variables(workspace):
    make_mixed_frame().to_csv(workspace.directory / "<t>.csv", index=False)
    datasets = {"<results>": {"source": "<t>.csv", "target": "label"}}
    models = {"<m>": {"estimator": "sklearn.naive_bayes.GaussianNB"}}
    workspace.write_study({"name": "a<b>", "datasets": datasets, "costs": [], "models": models})
    workspace.run()
    results = separatrix.load(workspace.directory / "results/a(b)")
    assert set(results.table("out_of_fold/<results>").model) == {"<m>"}
    assert len(results.model("<m>", "<results>").predict(make_mixed_frame())) == 150

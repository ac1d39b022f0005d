"""Each change reruns its own jobs and no others, on the real DAG."""

import copy
import os
import random
import shutil
import time
from importlib.metadata import version

import pytest
import yaml
from support import ROOT, Workspace, make_mixed_frame

STUDY = {
    "plugins": ["mine.py"],
    "datasets": {
        "a": {"source": "a.csv", "target": "label"},
        "b": {"source": "b.csv", "target": "label", "costs": ["softmax"], "models": {}},
    },
    "costs": ["hinge", "exponential"],
    "optimizers": {"momentum": {"step": 0.1, "decay": 0.5}},
    "training": {"iterations": 10, "starts": 1},
    "models": {"plain": {"cost": "softmax"}},
    "validation": {"folds": 2},
    "figures": {"dpi": 50, "formats": ["png"]},
}
PLUGIN = """
import autograd.numpy as np; from starred import *
import os, \\
    continued

def exponential(scores, labels):
    return np.exp(-1 * labels * scores * RATE * continued.RATE)
"""
SUMMARY_JOBS = {"summarize", "write_manuscript", "report"}
AFTER_RUNS = {"write_runs_tables"} | SUMMARY_JOBS
MODEL_TABLE_JOBS = {"write_models_tables", "write_analyses_tables", "rank"}
AFTER_MODELS = {"compare_models/a", "analyze/a", "plot_figures/a"} | MODEL_TABLE_JOBS | SUMMARY_JOBS
MODEL_JOBS = {"evaluate/a/plain", "tune_threshold/a/plain"}
AFTER_RUNS_OF_B = {"compare_optimizers/b", "plot_figures/b"} | AFTER_RUNS
AFTER_RUNS_OF_A = {"compare_optimizers/a", "plot_figures/a"} | AFTER_RUNS
TRAINING_JOBS = {
    "train/a/hinge-momentum",
    "train/a/exponential-momentum",
    "train/b/softmax-momentum",
}


def copy_checkout(target):
    for name in ("workflow", "scripts", "src", "profiles", "config"):
        shutil.copytree(ROOT / name, target / name, copy_function=shutil.copy)
    shutil.copy(ROOT / "Snakefile", target)
    return target


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("original")
    workspace = Workspace(root / "work", copy_checkout(root / "code"))
    frame = make_mixed_frame(row_count=40)
    frame.to_csv(workspace.directory / "a.csv", index=False)
    frame.assign(padding="x" * 30_000).to_csv(
        workspace.directory / "b.csv", index=False
    )  # over 1 MB
    (workspace.directory / "mine.py").write_text(PLUGIN)
    for module in ("starred", "continued"):
        (workspace.directory / f"{module}.py").write_text("RATE = 1.0\n")
    workspace.write_study(STUDY)
    workspace.run()
    return workspace


@pytest.fixture
def built(original, tmp_path):
    """The finished study in another directory, run by a fresh checkout of the same code."""
    shutil.copytree(original.directory, tmp_path / "moved here")
    return Workspace(tmp_path / "moved here", copy_checkout(tmp_path / "new code"))


@pytest.fixture
def study():
    return copy.deepcopy(STUDY)


def edit_file(path, old, new):
    """Keeps the size, and makes the file older."""
    text = path.read_text()
    assert old in text
    assert len(old) == len(new)
    path.write_text(text.replace(old, new, 1))
    os.utime(path, (1e9, 1e9))


def list_changed_files(original, built):
    before, after = original.hash_results(), built.hash_results()
    return {path for path in before if before[path] != after.get(path)}


def test_moving_touching_and_reordering_rerun_nothing(built, study):
    assert built.run() == set()
    assert "Nothing to be done" in built.output
    for path in [*built.directory.glob("*.*"), *built.results.rglob("*")]:
        os.utime(path)
    (built.directory / "study.yaml").write_text(
        "# a comment\n" + yaml.safe_dump(study, sort_keys=True)
    )
    assert built.run() == set()


def test_an_added_optimizer_runs_alone(original, built, study):
    study["datasets"]["b"]["optimizers"] = study["optimizers"] | {"adam": None}
    built.write_study(study)
    assert built.run() == {"train/b/softmax-adam"} | AFTER_RUNS_OF_B
    assert not [
        path
        for path in list_changed_files(original, built)
        if "histories/" in path or "/a/" in path
    ]


def test_a_changed_model_runs_alone(original, built, study):
    study["models"]["plain"]["l2"] = 1
    built.write_study(study)
    assert built.run() == MODEL_JOBS | AFTER_MODELS
    assert not [
        path
        for path in list_changed_files(original, built)
        if "histories/" in path or "/b/" in path
    ]


def test_an_added_dataset_runs_alone(original, built, study):
    study["datasets"]["c"] = study["datasets"]["b"]
    built.write_study(study)
    direct_jobs = {
        "read/c",
        "validate_data/c",
        "split/c/grid",
        "train/c/softmax-momentum",
        "plot_figures/c",
    }
    assert built.run() == direct_jobs | {"compare_optimizers/c", "write_data_tables"} | AFTER_RUNS
    assert not [
        path
        for path in list_changed_files(original, built)
        if path.startswith(("histories", "figures"))
    ]


def test_what_is_removed_leaves_nothing_behind(built, study, tmp_path):
    del study["datasets"]["b"]
    study |= {"costs": ["hinge"], "models": {}}
    built.write_study(study)
    (built.results / "tables" / "my notes.txt").write_text("mine")
    assert built.run() == AFTER_RUNS_OF_A | MODEL_TABLE_JOBS | {
        "write_data_tables",
        "plot_overview",
    }
    (built.results / "tables" / "my notes.txt").unlink()
    kept = built.hash_results()
    assert not [*built.results.glob("models/*"), *built.results.glob("figures/b")]
    shutil.rmtree(built.results)
    built.run()
    assert kept == built.hash_results()


def test_style_and_plotting_code_redraw_only(built, study):
    study["figures"]["font_size"] = 9
    built.write_study(study)
    assert built.run() == {"plot_figures/a", "plot_figures/b", "plot_overview", "report"}
    edit_file(
        built.workflow_root / "src/separatrix/reporting/plots/styles.py", "#0072B2", "#0072B3"
    )
    assert built.run() == {"plot_figures/a", "plot_figures/b", "plot_overview", "report"}


def test_a_costs_code_reruns_its_jobs(original, built):
    edit_file(built.workflow_root / "src/separatrix/costs/hinge.py", "(1 - np", "(2 - np")
    assert built.run() == {"train/a/hinge-momentum", "plot_overview"} | AFTER_RUNS_OF_A
    assert "histories/a/hinge-momentum.csv" in list_changed_files(original, built)


def test_a_familys_code_reruns_only_its_models(built):
    models_directory = built.workflow_root / "src/separatrix/models"
    jobs_using_any_family = {"compare_models/a", "analyze/a", "write_manuscript", "report"}
    edit_file(models_directory / "svm/family.py", "= 5000", "= 4000")
    assert jobs_using_any_family <= built.run() <= AFTER_MODELS
    edit_file(models_directory / "linear/tuning.py", "training diverged", "Training diverged")
    assert {"evaluate/a/plain"} <= built.run() <= MODEL_JOBS | AFTER_MODELS


@pytest.mark.parametrize(
    "file, old, new", [("mine", "-1 *", "-2 *"), ("starred", "1.", "2."), ("continued", "1.", "2.")]
)
def test_a_plugin_and_what_it_imports_rerun_its_jobs(file, old, new, original, built):
    edit_file(built.directory / f"{file}.py", old, new)
    assert built.run() == {"train/a/exponential-momentum", "plot_overview"} | AFTER_RUNS_OF_A
    assert "histories/a/exponential-momentum.csv" in list_changed_files(original, built)


def test_a_librarys_version_reruns_its_jobs(built, tmp_path):
    (record := tmp_path / "site" / "autograd-99.dist-info").mkdir(parents=True)
    (record / "METADATA").write_text(f"Name: autograd\nVersion: {version('autograd')}.post1\n")
    ran = built.run(env={"PYTHONPATH": str(record.parent)})
    assert ran >= TRAINING_JOBS | {"evaluate/a/plain"}
    assert not [name for name in ran if name.startswith(("read", "split"))]


def test_new_content_of_the_same_size_and_an_older_mtime_is_detected(original, built):
    edit_file(built.directory / "b.csv", ",yes,", ",no ,")
    direct_jobs = {
        "read/b",
        "validate_data/b",
        "split/b/grid",
        "train/b/softmax-momentum",
        "write_data_tables",
    }
    assert built.run() == direct_jobs | AFTER_RUNS_OF_B
    assert "histories/b/softmax-momentum.csv" in list_changed_files(original, built)


def test_swapped_values_are_detected_without_snakemakes_records(original, built, study):
    shutil.rmtree(built.directory / ".snakemake")
    study["optimizers"]["momentum"] = {"step": 0.5, "decay": 0.1}
    built.write_study(study)
    assert built.run() >= TRAINING_JOBS
    built.write_study(STUDY)
    assert built.run() >= TRAINING_JOBS
    assert built.hash_results() == original.hash_results()


def test_changes_made_together_are_all_detected(built, study):
    study["predict"] = {"again": {"dataset": "a", "source": "a.csv"}}
    built.write_study(study)
    assert built.run() == {"report", "predict/again"}
    study["predict"]["again"]["source"] = "b.csv"
    study["datasets"]["b"]["prepare"] = {"degree": 2}
    study["datasets"]["a"]["figures"] = {"dpi": 60}
    built.write_study(study)
    direct_jobs = {
        "validate_data/b",
        "train/b/softmax-momentum",
        "write_data_tables",
        "plot_figures/a",
        "predict/again",
    }
    assert built.run() == direct_jobs | AFTER_RUNS_OF_B


def test_deleted_results_come_back(original, built):
    for path in (
        "figures/a/scores.png",
        "histories/b/softmax-momentum.csv",
        "models/a/plain.model",
    ):
        (built.results / path).unlink()
    built.run()
    assert built.hash_results() == original.hash_results()
    assert (built.results / "models/a/plain.model").exists()


def test_a_truncated_model_comes_back(original, built):
    (model := built.results / "models/a/plain.model").write_bytes(b"")
    assert built.run() == {"tune_threshold/a/plain"} | AFTER_MODELS
    assert model.read_bytes() == (original.results / "models/a/plain.model").read_bytes()


def randomize_mtimes(directory):
    """As a copy does, and with a clock that is ahead."""
    rng = random.Random(0)
    for path in directory.rglob("*"):
        os.utime(path, (mtime := time.time() + rng.uniform(-1e4, 1e4), mtime))


def test_a_copy_without_mtimes_or_records_reruns_nothing(built):
    shutil.rmtree(built.directory / ".snakemake")
    randomize_mtimes(built.directory)
    with (built.workflow_root / "src/separatrix/paths.py").open("a") as stream:
        stream.write("# a comment\n")
    assert built.run() == set()


def test_a_dry_run_says_why_and_cannot_make_an_old_result_pass_as_new(built, study):
    study["models"]["plain"]["l2"] = 1
    built.write_study(study)
    edit_file(built.directory / "mine.py", "-1 *", "-2 *")
    assert built.run("--dry-run") == set()
    assert "evaluate/a/plain is stale: its settings changed." in built.output
    assert "train/a/exponential-momentum is stale: its code changed." in built.output
    edit_file(built.directory / "mine.py", "-2 *", "-1 *")
    randomize_mtimes(built.directory)
    assert built.run() == MODEL_JOBS | AFTER_MODELS


def test_a_dry_run_is_exact_and_modifies_no_result(built, study):
    def stat_results():
        stats = {path: path.stat() for path in built.results.rglob("*")}
        return {path: (stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in stats.items()}

    shutil.rmtree(built.directory / ".snakemake")
    randomize_mtimes(built.directory)
    before = stat_results()
    assert "Nothing to be done" in built.call(built.build_snakemake_command("--dry-run"))
    study["models"]["plain"]["l2"] = 1
    built.write_study(study)
    plan = built.call(built.build_snakemake_command("--dry-run"))
    assert "Cross-validating plain" in plan
    assert "Training" not in plan
    assert stat_results() == before


def test_what_follows_a_single_target_is_rebuilt_later(built, study):
    study["models"]["plain"]["l2"] = 1
    built.write_study(study)
    assert built.run("results/study/models/a/plain.model") == MODEL_JOBS
    randomize_mtimes(built.directory)
    assert built.run() == AFTER_MODELS


def test_analyses_train_nothing(built, study):
    study["validation"] |= {"threshold": 0.3, "subgroups": ["colour"]}
    built.write_study(study)
    assert (
        built.run()
        == {
            "validate_data/a",
            "validate_data/b",
            "write_data_tables",
            "plot_figures/b",
            "read_covariates/a",
            "tune_threshold/a/plain",
        }
        | AFTER_MODELS
    )


def test_a_forced_job_takes_what_follows_along(built):
    assert built.run("--forcerun", "evaluate") == MODEL_JOBS | AFTER_MODELS


def test_all_output_is_listed_and_can_be_deleted(built):
    def list_result_files():
        paths = (path for path in built.results.rglob("[!.]*") if path.is_file())
        return {path.relative_to(built.directory) for path in paths if path.suffix != ".log"}

    listed = {
        line.split("\t")[0]
        for line in built.call(built.build_snakemake_command("--summary")).splitlines()
    }
    assert not [path for path in list_result_files() if not listed & {str(path), str(path.parent)}]
    built.call(built.build_snakemake_command("--delete-all-output"))
    assert list_result_files() == set()


def test_a_users_file_among_the_figures_stops_the_run(built, study):
    (mine := built.results / "figures/a/my_plot.R").write_text("mine")
    built.write_study(study | {"seed": 1})
    assert built.run(succeeds=False) == set()
    assert "figures/a/my_plot.R is not from this study" in built.output
    built.call(built.build_snakemake_command("--delete-all-output"), succeeds=False)
    assert mine.read_text() == "mine"


def test_an_edited_result_is_kept_aside(original, built):
    (built.results / "paper/methods.tex").write_text("my words")
    assert built.run() == {"write_manuscript", "report"}
    assert built.hash_results() == original.hash_results()
    assert (built.results / "edited/paper/methods-1.tex").read_text() == "my words"


def test_a_table_that_the_study_reads_is_never_its_output(built, study):
    (built.results / "predictions").mkdir()
    source = shutil.copy(built.directory / "a.csv", built.results / "predictions/new.csv")
    study["predict"] = {"new": {"dataset": "a", "source": "results/study/predictions/new.csv"}}
    built.write_study(study)
    assert built.run(succeeds=False) == set()
    assert "the study reads results/study/predictions/new.csv" in built.output
    assert source.read_bytes() == (built.directory / "a.csv").read_bytes()


def test_two_studies_in_one_directory_keep_apart(original, built, study):
    other = Workspace(built.directory, built.workflow_root, "other")
    study |= {"datasets": {"b": study["datasets"]["b"]}, "seed": 1}
    other.write_study(study | {"name": "study"})
    assert other.run(succeeds=False) == set()
    assert "holds the results of study.yaml" in other.output
    other.write_study(study)
    other.run()
    assert built.hash_results() == original.hash_results()
    assert built.run() == set()


def test_a_failed_model_is_shown_and_tried_again_when_its_cause_changes(built, study):
    study["models"]["custom"] = {"estimator": "custom_model.Model"}
    built.write_study(study)
    built.run()
    assert built.read_table("models").set_index("model").status.to_dict() == {
        "custom": "failed",
        "plain": "ok",
    }
    assert built.read_table("summary").query("model == 'custom'")["mean"].isna().all()
    assert "No module named" in (built.results / "report.html").read_text()
    assert built.run() == set()
    (built.directory / "custom_model.py").write_text(
        "from sklearn.naive_bayes import GaussianNB as Model\n"
    )
    assert built.run() == {"evaluate/a/custom", "tune_threshold/a/custom"} | AFTER_MODELS
    assert set(built.read_table("models").status) == {"ok"}

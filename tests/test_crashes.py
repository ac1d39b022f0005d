"""The same bytes in any directory, on any number of cores, and after any interruption."""

import json
import os
import random
import resource
import signal
import subprocess
import time

import pytest
from support import Workspace, make_mixed_frame

STUDY = {
    "datasets": {"table": {"source": "table.csv", "target": "label"}},
    "costs": ["softmax", "hinge"],
    "optimizers": ["gd", "adam", "sgd"],
    "training": {"iterations": 50},
    "models": ["logistic", "perceptron", "forest"],
    "validation": {"folds": 3},
    "predict": {"again": {"source": "table.csv", "model": "forest"}},
    "figures": {"formats": ["pdf", "png", "svg"], "dpi": 60},
}


def create_workspace(directory):
    workspace = Workspace(directory)
    make_mixed_frame().to_csv(directory / "table.csv", index=False)
    (directory / "table.csv").chmod(0o444)
    workspace.write_study(STUDY)
    return workspace


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    workspace = create_workspace(tmp_path_factory.mktemp("reference"))
    workspace.run("--cores", "1")
    return workspace


def test_another_directory_and_more_cores_give_the_same_bytes(reference, tmp_path):
    workspace = create_workspace(tmp_path / "else where")
    written = (workspace.directory / "table.csv").stat().st_mtime_ns
    workspace.run("--cores", "2", "--set-threads", "evaluate=2")
    assert workspace.hash_results() == reference.hash_results()
    assert {path.rpartition(".")[2] for path in workspace.hash_results()} >= {
        "pdf",
        "png",
        "svg",
        "csv",
        "tex",
    }
    assert (workspace.directory / "table.csv").stat().st_mtime_ns == written


def read_finished_manifests(workspace):
    """The manifests of the jobs whose outputs all exist."""
    texts = {
        path: path.read_text() for path in (workspace.results / "receipts").rglob("[!.]*.json")
    }
    return {
        path: text
        for path, text in texts.items()
        if all((workspace.results / output).exists() for output in json.loads(text)["outputs"])
    }


def test_a_job_that_outlives_snakemake_is_kept(reference, tmp_path):
    workspace = create_workspace(tmp_path)
    run = subprocess.Popen(
        workspace.build_snakemake_command("--cores", "1"),
        cwd=workspace.directory,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    while (
        run.poll() is None and not (workspace.results / "logs/evaluate/table/forest.log").exists()
    ):
        time.sleep(0.005)
    run.send_signal(signal.SIGSTOP)
    manifest, deadline = (
        workspace.results / "receipts/evaluate/table/forest.json",
        time.time() + 300,
    )
    while manifest not in read_finished_manifests(workspace) and time.time() < deadline:
        time.sleep(0.1)
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()
    workspace.call(workspace.build_snakemake_command("--unlock"))
    assert "evaluate/table/forest" not in workspace.run()
    assert workspace.hash_results() == reference.hash_results()


def test_twenty_kills_lose_no_finished_work(reference, tmp_path):
    workspace, rng, finished = create_workspace(tmp_path), random.Random(0), {}
    manifests = workspace.results / "receipts"
    for kill in range(20):
        if (manifests / "report.json").exists():  # the study finished early: start another
            workspace.run()
            assert workspace.hash_results() == reference.hash_results()
            workspace, finished = create_workspace(tmp_path / str(kill)), {}
            manifests = workspace.results / "receipts"
        with (workspace.directory / "run.log").open("w") as log:
            run = subprocess.Popen(
                workspace.build_snakemake_command(),
                cwd=workspace.directory,
                stderr=log,
                start_new_session=True,
            )
        # The delay starts with the first job, so that a slow machine is killed in the same stages.
        while run.poll() is None and "Execute" not in (workspace.directory / "run.log").read_text():
            time.sleep(0.02)
        time.sleep(rng.uniform(0, 2.5))
        assert run.poll() in (None, 0), (workspace.directory / "run.log").read_text()
        if run.returncode is None:
            os.killpg(run.pid, signal.SIGKILL)
        run.wait()
        workspace.call(workspace.build_snakemake_command("--unlock"))
        finished = read_finished_manifests(workspace) | finished
    workspace.run()
    assert workspace.hash_results() == reference.hash_results()
    assert not list(workspace.results.rglob(".partial-*"))
    assert finished
    assert {path: path.read_text() for path in finished} == finished


def test_a_full_disk_leaves_nothing_that_passes_as_done(reference, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    workspace = create_workspace(tmp_path)
    assert workspace.run(succeeds=False, preexec_fn=limit_file_size)
    assert workspace.hash_results().items() <= reference.hash_results().items()
    assert not (workspace.results / "report.html").exists()
    workspace.call(workspace.build_snakemake_command("--unlock"))
    workspace.run()
    assert workspace.hash_results() == reference.hash_results()

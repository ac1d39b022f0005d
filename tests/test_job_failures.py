"""A job that dies is reported in one short message, with its name, the cause and the remedy."""

import sys
from pathlib import Path

import pytest

from separatrix._workflow.job_failures import describe_exit_status

ESTIMATORS = """
import ctypes, errno, os, signal
from pathlib import Path
from sklearn.dummy import DummyClassifier

class Killed(DummyClassifier):
    def fit(self, X, y):
        os.kill(os.getpid(), signal.SIGKILL)

class Crashed(DummyClassifier):
    def fit(self, X, y):
        ctypes.string_at(0)

class OutOfMemory(DummyClassifier):
    def fit(self, X, y):
        bytearray(2**60)

class OutOfDisk(DummyClassifier):
    def fit(self, X, y):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

class KillsServer(DummyClassifier):
    def fit(self, X, y):
        if not Path("killed").exists():
            Path("killed").touch()
            assert "fork_server" in Path(f"/proc/{os.getppid()}/cmdline").read_text()
            os.kill(os.getppid(), signal.SIGKILL)
            os.kill(os.getpid(), signal.SIGKILL)
        return super().fit(X, y)
"""
CAUSES = {
    "Killed": "was killed by SIGKILL, most likely for lack of memory. Run fewer jobs",
    "Crashed": "was terminated by SIGSEGV. See results/study/logs/evaluate/iris/Crashed.log",
    "OutOfMemory": "ran out of memory. Run fewer jobs",
    "OutOfDisk": "could not write its files: the disk is full",
}


def write_failing_study(workspace, class_names):
    (workspace.directory / "failing.py").write_text(ESTIMATORS)
    models = {name: {"estimator": f"failing.{name}"} for name in class_names}
    datasets = {"iris": {"source": "builtin:iris"}}
    workspace.write_study({"datasets": datasets, "costs": [], "models": models})
    return [f"results/study/models/iris/{name}.model" for name in class_names]


def test_the_command_prints_one_line_for_each_dead_job(workspace):
    targets = write_failing_study(workspace, CAUSES)
    output = workspace.run_separatrix("run", "study.yaml", *targets, "-k", succeeds=False)
    for name, cause in CAUSES.items():
        assert output.count(f"evaluate/iris/{name} {cause}") == 1
    assert len(output) < 800
    assert "failing.py" in (workspace.results / "logs/evaluate/iris/Crashed.log").read_text()


def test_snakemake_prints_the_cause_instead_of_the_command(workspace):
    workspace.run(*write_failing_study(workspace, ["Killed"]), succeeds=False)
    assert f"Error: evaluate/iris/Killed {CAUSES['Killed']}" in workspace.output
    assert "fork_client" not in workspace.output and "{" not in workspace.output


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a fork server")
def test_a_run_survives_its_fork_server(workspace):
    [target] = write_failing_study(workspace, ["KillsServer"])
    workspace.run_separatrix("run", "study.yaml", target)
    assert (workspace.directory / "killed").exists()
    assert (workspace.directory / target).stat().st_size > 0


@pytest.mark.parametrize(
    "exit_status, expected",
    [(-9, "SIGKILL"), (137, "SIGKILL"), (-25, "disk is full"), (143, "SIGTERM"), (3, "status 3")],
)
def test_a_signal_is_named_with_or_without_a_shell(exit_status, expected):
    assert expected in describe_exit_status("job", exit_status, Path("job.log"))

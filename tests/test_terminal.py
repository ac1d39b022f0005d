"""What `separatrix run` shows while it works, and when it is stopped."""

import os
import pty
import signal
import subprocess
import sys
import termios
import time
from contextlib import suppress

import pytest

COMMAND = [sys.executable, "-m", "separatrix", "run", "study.yaml"]
STUDY = {
    "datasets": {"iris": {"source": "builtin:iris"}},
    "costs": [],
    "models": {"slow": {"estimator": "slow.Model"}},
    "figures": {"dpi": 50, "formats": ["png"]},
}
SLOW = """
import pathlib, time
from sklearn.naive_bayes import GaussianNB as Model

pathlib.Path("started").touch()
while pathlib.Path("block").exists():
    time.sleep(0.05)
"""


@pytest.fixture
def slow_study(workspace):
    workspace.write_study(STUDY)
    (workspace.directory / "slow.py").write_text(SLOW)
    return workspace


@pytest.fixture
def blocked_run(slow_study):
    """A run that is in the middle of a job."""
    (slow_study.directory / "block").touch()
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    # A suite that runs in the background inherits an ignored SIGINT.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(COMMAND, cwd=slow_study.directory, **options) as run:
        while run.poll() is None and not (slow_study.directory / "started").exists():
            time.sleep(0.05)
        yield run
        (slow_study.directory / "block").unlink(missing_ok=True)


def test_without_a_terminal_it_prints_a_few_lines(slow_study):
    lines = slow_study.call(COMMAND).splitlines()
    assert len(lines) <= 8
    assert any(line.startswith("iris: ") for line in lines)
    assert "Building DAG" in slow_study.call([*COMMAND, "--verbose"])
    assert "Unlocked" in slow_study.call([*COMMAND, "--unlock"])
    assert "unrecognized arguments: --nonsense" in slow_study.call([*COMMAND, "--nonsense"], False)


def test_a_terminal_gets_one_bar_with_the_running_stage(slow_study):
    master_descriptor, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    output = b""
    with subprocess.Popen(COMMAND, cwd=slow_study.directory, stdout=terminal, stderr=terminal):
        os.close(terminal)
        with suppress(OSError):  # as the terminal closes
            while chunk := os.read(master_descriptor, 4096):
                output += chunk
    bar, answer = output.decode().split("iris: ")[:2]
    assert "\n" not in bar
    assert "% |" in bar and "Cross-validating slow on iris" in bar
    assert "slow" in answer


@pytest.mark.parametrize("send", [os.killpg, os.kill], ids=["terminal", "notebook"])
def test_ctrl_c_is_no_failure(send, blocked_run):
    send(blocked_run.pid, signal.SIGINT)
    output = blocked_run.communicate(timeout=60)[1]
    assert blocked_run.returncode == 130
    assert "Interrupted" in output and "Error" not in output


def test_only_a_dead_process_loses_its_lock(slow_study, blocked_run):
    assert "cannot be locked" in slow_study.call(COMMAND, succeeds=False)
    os.killpg(blocked_run.pid, signal.SIGKILL)
    blocked_run.communicate()
    (slow_study.directory / "block").unlink()
    assert "report.html" in slow_study.call(COMMAND)

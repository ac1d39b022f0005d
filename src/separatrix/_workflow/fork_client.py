"""Sends the job on standard input to the fork server or, without one, runs it in a new process.

This script imports almost nothing, since its start-up time is added to every job.
"""

# The C module behind `socket`, which imports in a tenth of the time.
import _socket
import os
import sys
lazy from tempfile import TemporaryFile

serialized_spec = sys.stdin.buffer.readline()
connection = _socket.socket(_socket.AF_UNIX)
try:
    connection.connect("\0" + os.environ["SEPARATRIX_FORK_SERVER"])
    connection.sendall(serialized_spec)
    exit_status = connection.recv(1)
except KeyError, OSError:
    exit_status = b""
if exit_status:
    sys.exit(exit_status[0])

# There is no server, or it died, and no process has the job.
with TemporaryFile() as spec_file:
    spec_file.write(serialized_spec)
    spec_file.seek(0)
    os.dup2(spec_file.fileno(), sys.stdin.fileno())
program = (
    "import sys; from separatrix._workflow.job_runner import run_job; "
    "sys.exit(run_job(sys.stdin.read()))"
)
os.execv(sys.executable, [sys.executable, "-P", "-c", program])

"""The interpreter settings of the workflow's processes."""

import atexit
import gc
import shlex
from pathlib import Path

# BLAS gets one thread, because the order of its sums depends on the thread count.
_JOB_ENVIRONMENT = (
    "OMP_NUM_THREADS=1",
    "OPENBLAS_NUM_THREADS=1",
    "MKL_NUM_THREADS=1",
    "BLIS_NUM_THREADS=1",
    "VECLIB_MAXIMUM_THREADS=1",
    # Importing pyarrow would start an allocator thread, which makes forking unsafe.
    "JE_ARROW_MALLOC_CONF=background_thread:false",
    "PYTHONHASHSEED=0",
    "PYTHONUTF8=1",
)
SOURCE_ROOT = Path(__file__).resolve().parents[2]
SIGNAL_STATUS_OFFSET = 128  # a shell reports a signal as this plus its number


def tune_garbage_collector() -> None:
    """Avoid collections during imports and at exit, which take a third of a short process."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def is_job_command(command: str) -> bool:
    """Tell whether a shell command contains one from `build_python_command`."""
    return " ".join(_JOB_ENVIRONMENT) in command


def build_python_command(python: str, *arguments: object, import_path: Path | None = None) -> str:
    """Return a shell command that runs `python` in the environment that jobs need.

    `import_path` is the directory that holds this package, if `python` does not have it installed.
    """
    words = list(_JOB_ENVIRONMENT)
    if SOURCE_ROOT.name == "src":  # a checkout runs its own code
        import_path = SOURCE_ROOT
    if import_path:
        words.append(f"PYTHONPATH={shlex.quote(str(import_path))}${{PYTHONPATH:+:$PYTHONPATH}}")
    return " ".join([*words, shlex.join([python, "-P", *map(str, arguments)])])

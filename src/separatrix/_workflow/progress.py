"""Shows a progress bar with the running job or, without a terminal, a few plain lines."""

import sys
from typing import Any, Self

lazy from tqdm import tqdm

_MAX_PLAIN_LINES = 4
_MIN_JOBS_PER_LINE = 10
_BAR_FORMAT = "{percentage:3.0f}% |{bar:20}| {n}/{total} {elapsed} {desc}"


class ProgressDisplay:
    def __init__(self) -> None:
        self._bar: Any = None
        self._running_jobs: dict[int, str] = {}
        self._finished_count = 0
        self._job_count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def start_run(self, job_count: int) -> None:
        self._job_count = job_count
        if sys.stderr.isatty() or "ipykernel" in sys.modules:
            self._bar = tqdm(
                total=job_count, bar_format=_BAR_FORMAT, leave=False, dynamic_ncols=True
            )
        else:
            self.print_line(f"Running {job_count} jobs.")

    def start_job(self, job_id: int, description: str) -> None:
        self._running_jobs[job_id] = description
        self._update_description()

    def finish_job(self, job_id: int) -> None:
        self._running_jobs.pop(job_id, None)
        self._finished_count += 1
        if self._bar is not None:
            self._bar.update()
            self._update_description()
            return
        jobs_per_line = max(_MIN_JOBS_PER_LINE, -(-self._job_count // _MAX_PLAIN_LINES))
        if self._finished_count < self._job_count and self._finished_count % jobs_per_line == 0:
            self.print_line(f"{self._finished_count} of {self._job_count} jobs are done.")

    def print_line(self, line: str) -> None:
        write = print if self._bar is None else self._bar.write
        write(line, file=sys.stderr)

    def _update_description(self) -> None:
        if self._bar is not None and self._running_jobs:
            # The oldest job is the one that the run waits for.
            self._bar.set_description_str(next(iter(self._running_jobs.values())))

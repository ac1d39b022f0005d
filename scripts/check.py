from separatrix._workflow.job_runner import Job
from separatrix.reporting.tables.checks import require_checks_passed
from separatrix.utils.io import load_pickle


def main(job: Job) -> None:
    require_checks_passed(load_pickle(job.input.summary).checks)

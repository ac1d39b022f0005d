from separatrix._workflow.job_runner import Job
from separatrix.config.checks import TABLE_COLUMNS
from separatrix.reporting.study_summary import concatenate_tables
from separatrix.utils.io import load_pickle, write_table


def main(job: Job) -> None:
    tables = (load_pickle(path).tables for path in job.input.results)
    by_dataset = list(zip(job.params.datasets, tables, strict=True))
    for name, path in vars(job.output).items():
        write_table(path, concatenate_tables(name, by_dataset), TABLE_COLUMNS[name])

from separatrix._workflow.job_runner import Job
from separatrix.comparison.ranking import rank_across_datasets
from separatrix.config.checks import TABLE_COLUMNS
from separatrix.utils.io import load_pickle, save_pickle, write_table


def main(job: Job) -> None:
    ranking = rank_across_datasets(list(map(load_pickle, job.input.comparisons)))
    write_table(job.output.ranks, ranking.rows if ranking else [], TABLE_COLUMNS["ranks"])
    save_pickle(job.output.ranking, ranking)

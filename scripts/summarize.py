from pathlib import Path

from separatrix._workflow.job_runner import Job
from separatrix._workflow.library_versions import find_library_versions
from separatrix.config.checks import TABLE_COLUMNS
from separatrix.reporting.study_summary import DatasetResults, summarize_study
from separatrix.utils.io import load_pickle, save_pickle, write_table


def main(job: Job) -> None:
    inputs = job.input
    # Each list has one file for each dataset that has such a result, in the study's order.
    dataset_summaries = map(load_pickle, inputs.dataset_summaries)
    optimizer_comparisons = map(load_pickle, inputs.optimizer_comparisons)
    model_comparisons = map(load_pickle, inputs.model_comparisons)
    analyses = map(load_pickle, inputs.analyses)
    datasets = {
        name: DatasetResults(
            config,
            next(dataset_summaries),
            next(optimizer_comparisons) if config.has_optimizer_grid else None,
            next(model_comparisons) if config.models else None,
            next(analyses) if config.models else None,
        )
        for name, config in job.params.datasets.items()
    }
    versions = find_library_versions(job.params.datasets.values(), Path.cwd())
    summary = summarize_study(datasets, load_pickle(inputs.ranking), job.params.checks, versions)
    for name in ("permutation", "notices"):
        write_table(getattr(job.output, name), summary.get_table(name), TABLE_COLUMNS[name])
    write_table(job.output.checks, summary.checks, TABLE_COLUMNS["checks"])
    save_pickle(job.output.summary, summary)

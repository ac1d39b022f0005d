from separatrix._workflow.job_runner import Job
from separatrix.optimizer_benchmark.comparison import compare_optimizers
from separatrix.optimizer_benchmark.step_size_sweep import flatten_run_results
from separatrix.reporting.manuscript.result_tables import format_run_table
from separatrix.reporting.manuscript.table_formatting import write_formatted_table
from separatrix.utils.io import load_pickle, save_pickle


def main(job: Job) -> None:
    runs = flatten_run_results(map(load_pickle, job.input.runs))
    comparison = compare_optimizers(runs, job.params.inapplicable_runs)
    write_formatted_table(job.output.runs, format_run_table(comparison))
    save_pickle(job.output.comparison, comparison)

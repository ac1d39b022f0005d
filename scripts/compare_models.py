from separatrix._workflow.job_runner import Job
from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.comparison.model_comparison import compare_models
from separatrix.data.dataset import Dataset
from separatrix.reporting.manuscript.result_tables import format_class_table, format_model_table
from separatrix.reporting.manuscript.table_formatting import write_formatted_table
from separatrix.reporting.tables.out_of_fold import build_out_of_fold_table
from separatrix.utils.io import load_pickle, save_pickle, write_csv


def main(job: Job) -> None:
    inputs, params = job.input, job.params
    results = dict(zip(params.models, map(load_pickle, inputs.evaluations), strict=True))
    dataset, splits = Dataset.load(inputs.dataset), load_pickle(inputs.splits)
    evaluations = EvaluationSet(dataset, splits, results, params.scoring, params.has_threshold)
    comparison = compare_models(evaluations, params.margin)
    write_csv(job.output.out_of_fold, *build_out_of_fold_table(evaluations))
    write_formatted_table(job.output.models, format_model_table(comparison))
    write_formatted_table(job.output.classes, format_class_table(comparison))
    save_pickle(job.output.comparison, comparison)

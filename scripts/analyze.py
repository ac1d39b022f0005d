from separatrix._workflow.job_runner import Job
from separatrix.analysis.permutation_test.p_values import concatenate_null_scores
from separatrix.analysis.runner import run_analyses
from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.data.dataset import Dataset
from separatrix.reporting.manuscript.analysis_tables import (
    ANALYSIS_TABLE_FORMATTERS,
    format_equations,
)
from separatrix.reporting.manuscript.table_formatting import write_formatted_table, write_paragraphs
from separatrix.serialization.archive import read_model
from separatrix.utils.io import load_pickle, save_pickle


def main(job: Job) -> None:
    inputs, params = job.input, job.params
    results = dict(zip(params.models, map(load_pickle, inputs.evaluations), strict=True))
    model_files = dict(zip(params.models, inputs.models, strict=True))
    dataset = Dataset.load(inputs.dataset)
    evaluations = EvaluationSet(dataset, load_pickle(inputs.splits), results, params.scoring)
    curves = map(load_pickle, inputs.learning_curves)
    analysis = run_analyses(
        evaluations,
        load_pickle(inputs.comparison).recommended_model,
        params.analysis_config,
        lambda name: read_model(model_files[name], trust=True),  # this study trained it
        load_pickle(*inputs.covariates) if inputs.covariates else [],
        dict(zip(params.learning_curve_models, curves, strict=True)),
        concatenate_null_scores(map(load_pickle, inputs.null_scores)),
    )
    for name, format_table in ANALYSIS_TABLE_FORMATTERS.items():
        write_formatted_table(getattr(job.output, name), format_table(analysis))
    write_paragraphs(job.output.equation, format_equations(analysis))
    save_pickle(job.output.analysis, analysis)

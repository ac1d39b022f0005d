from separatrix._workflow.job_runner import Job
from separatrix.comparison.evaluation_set import EvaluationSet
from separatrix.data.dataset import Dataset
from separatrix.optimizer_benchmark.step_size_sweep import flatten_run_results
from separatrix.reporting.plots.inputs import (
    AnalysisPlotInputs,
    DataPlotInputs,
    ImagePlotInputs,
    ModelPlotInputs,
    RunPlotInputs,
)
from separatrix.reporting.plots.registry import render_figures
from separatrix.utils.io import load_pickle, save_pickle


def main(job: Job) -> None:
    inputs, params = job.input, job.params
    dataset = Dataset.load(inputs.dataset)
    shared = params.name, dataset, params.figure_config
    models = runs = None
    if inputs.evaluations:
        results = dict(zip(params.models, map(load_pickle, inputs.evaluations), strict=True))
        evaluations = EvaluationSet(dataset, load_pickle(*inputs.splits), results, params.scoring)
        models = ModelPlotInputs(*shared, evaluations, load_pickle(*inputs.comparison))
    if inputs.runs:
        run_results = flatten_run_results(map(load_pickle, inputs.runs))
        split = load_pickle(*inputs.grid_split)
        runs = RunPlotInputs(*shared, run_results, params.inapplicable_runs, split, params.all_rows)
    plot_inputs = [
        DataPlotInputs(*shared, models),
        models,
        *(
            AnalysisPlotInputs(*shared, load_pickle(path), params.models)
            for path in inputs.analysis
        ),
        ImagePlotInputs(*shared, models, runs),
        runs,
    ]
    figures = render_figures([entry for entry in plot_inputs if entry], job.threads)
    job.output.figures.mkdir()
    for figure in figures:
        for extension, content in figure.files.items():
            (job.output.figures / f"{figure.name}.{extension}").write_bytes(content)
    save_pickle(job.output.figure_index, [figure.drop_file_contents() for figure in figures])

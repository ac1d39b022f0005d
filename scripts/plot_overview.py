from separatrix._workflow.job_runner import Job
from separatrix.reporting.plots.overview import render_overview
from separatrix.utils.io import load_pickle, save_pickle


def main(job: Job) -> None:
    is_ranked = bool(job.input.ranking)
    ranking = load_pickle(*job.input.ranking) if is_ranked else None
    figures = render_overview(ranking, is_ranked, job.params.costs, job.params.figure_config)
    contents = [*figure.files.values() for figure in figures]
    for path, content in zip(job.output.figures, contents, strict=True):
        path.write_bytes(content)
    save_pickle(job.output.figure_index, [figure.drop_file_contents() for figure in figures])

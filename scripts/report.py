from separatrix._workflow.job_runner import Job
from separatrix.reporting.html.rendering import render_report
from separatrix.reporting.provenance import build_provenance
from separatrix.reporting.summary_json import build_summary_json
from separatrix.utils.io import load_pickle, read_json, write_json, write_text


def main(job: Job) -> None:
    inputs, params = job.input, job.params
    summary = load_pickle(inputs.summary)
    hashes = dict(zip(summary.datasets, map(read_json, inputs.hashes), strict=True))
    figures = dict(zip(summary.datasets, map(load_pickle, inputs.figure_indices), strict=True))
    provenance = build_provenance(
        params.name, summary, hashes, params.figure_configs, params.predictions, params.snakemake
    )
    write_json(job.output.provenance, provenance, indent=1)
    answers = build_summary_json(summary, params.predictions, provenance)
    write_json(job.output.answers, answers, indent=1)
    overview = load_pickle(inputs.overview)
    html = render_report(summary, figures, overview, provenance, params.study_file, job.threads)
    write_text(job.output.report, html)

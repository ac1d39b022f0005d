from separatrix._workflow.job_runner import Job
from separatrix.reporting.manuscript.files import render_manuscript_files
from separatrix.utils.io import load_pickle, write_text


def main(job: Job) -> None:
    for name, text in render_manuscript_files(load_pickle(job.input.summary)).items():
        write_text(getattr(job.output, name.replace(".", "_")), text)

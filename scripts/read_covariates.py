from separatrix._workflow.job_runner import Job
from separatrix.data.covariates import read_covariates
from separatrix.data.dataset import Dataset
from separatrix.utils.io import save_pickle


def main(job: Job) -> None:
    inputs, params = job.input, job.params
    covariates = read_covariates(
        Dataset.load(inputs.dataset),
        inputs.source,
        getattr(inputs, "test_file", None),
        params.read_options,
        params.column_config.with_label_path(getattr(inputs, "labels", None)),
        params.columns,
    )
    save_pickle(job.output.covariates, covariates)

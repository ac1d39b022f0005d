from separatrix._workflow.job_runner import Job
from separatrix.config.data_validation import validate_dataset
from separatrix.data.dataset import Dataset
from separatrix.reporting.tables.dataset_summary import summarize_dataset
from separatrix.utils.io import save_pickle, write_json


def main(job: Job) -> None:
    dataset = Dataset.load(job.input.dataset)
    write_json(job.output.size, validate_dataset(dataset, job.params.requirements))
    save_pickle(job.output.dataset_summary, summarize_dataset(dataset))

from separatrix._workflow.job_runner import Job
from separatrix.data.dataset import Dataset
from separatrix.model_selection.splitters import draw_grid_split, draw_splits
from separatrix.utils.io import save_pickle


def main(job: Job) -> None:
    draw = draw_grid_split if job.params.purpose == "grid" else draw_splits
    dataset = Dataset.load(job.input.dataset)
    save_pickle(job.output.splits, draw(dataset, job.params.split_config, job.params.seed))

from separatrix._workflow.job_runner import Job
from separatrix.data.dataset import Dataset
from separatrix.model_selection.learning_curve import compute_learning_curve_points
from separatrix.utils.io import load_pickle, save_pickle


def main(job: Job) -> None:
    params = job.params
    dataset, splits = Dataset.load(job.input.dataset), load_pickle(job.input.splits)
    points = compute_learning_curve_points(
        dataset, splits, params.model, params.scoring, params.seed
    )
    save_pickle(job.output.learning_curve, points)

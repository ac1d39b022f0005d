import numpy as np

from separatrix._workflow.job_runner import Job
from separatrix.analysis.permutation_test.null_distribution import PermutationTest
from separatrix.data.dataset import Dataset
from separatrix.utils.io import load_pickle, save_pickle


def main(job: Job) -> None:
    params = job.params
    dataset, splits = Dataset.load(job.input.dataset), load_pickle(job.input.splits)
    results = zip(params.models, map(load_pickle, job.input.evaluations), strict=True)
    models = {name: result.model for name, result in results if result.status == "ok"}
    test = PermutationTest(
        dataset, splits, models, params.scoring, params.split_config, params.postprocessing
    )
    indices = range(*params.permutation_range)
    missing_scores = {name: np.full(len(indices), np.nan) for name in params.models}
    save_pickle(job.output.scores, missing_scores | test.compute_null_scores(params.seed, indices))

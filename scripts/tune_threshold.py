import shutil

from separatrix._workflow.job_runner import Job
from separatrix.utils.io import load_pickle, save_pickle
lazy from separatrix.data.dataset import Dataset
lazy from separatrix.model_selection.threshold_tuning import tune_postprocessing
lazy from separatrix.serialization.archive import replace_postprocessor, serialize_placeholder


def main(job: Job) -> None:
    inputs, params = job.input, job.params
    if params.postprocessing is None:  # the usual case, in which no lazy import is loaded
        shutil.copyfile(inputs.evaluation, job.output.evaluation)
        shutil.copyfile(inputs.model, job.output.model)
        return
    dataset, splits = Dataset.load(*inputs.dataset), load_pickle(*inputs.splits)
    positive_class = dataset.resolve_positive_class(params.positive)
    raw_result = load_pickle(inputs.evaluation)
    result = tune_postprocessing(
        raw_result, dataset.classes, splits, positive_class, params.postprocessing
    )
    if result.status == raw_result.status:
        model = replace_postprocessor(inputs.model.read_bytes(), result.postprocessor)
    else:
        model = serialize_placeholder(str(result.note))
    job.output.model.write_bytes(model)
    save_pickle(job.output.evaluation, result)

from separatrix._workflow.job_runner import Job
from separatrix.data.dataset import Dataset
from separatrix.model_selection.averaging import average_results, combine_refits
from separatrix.model_selection.cross_validation import cross_validate, serialize_refit
from separatrix.serialization.archive import read_model
from separatrix.utils.io import load_pickle, save_pickle


def main(job: Job) -> None:
    inputs, params = job.input, job.params
    dataset = Dataset.load(inputs.dataset)
    if member_names := params.model.members:
        members = dict(zip(member_names, map(load_pickle, inputs.members), strict=True))
        result = average_results(params.model, members)
        refits = (read_model(path, trust=True).classifier for path in inputs.member_models)
        ensemble = combine_refits(params.model, refits) if result.has_model else None
        result, model = serialize_refit(result, ensemble, dataset)
    else:
        splits = load_pickle(inputs.splits)
        result, refit = cross_validate(
            dataset, splits, params.model, params.scoring, params.seed, job.threads
        )
        result, model = serialize_refit(result, refit, dataset)
    job.output.model.write_bytes(model)
    save_pickle(job.output.evaluation, result)

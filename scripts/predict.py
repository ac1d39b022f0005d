from separatrix._workflow.job_runner import Job
from separatrix.errors import require
from separatrix.inference.predictor import load_model
from separatrix.inference.writers import write_predictions
from separatrix.utils.io import check_sha256, load_pickle, write_json


def main(job: Job) -> None:
    request = job.params.request
    check_sha256(job.input.source, request.source.sha256, job.sha256["source"])
    name = request.model or load_pickle(*job.input.comparison).recommended_model
    require(name, f"no model of {request.dataset} has a score. The report says why.")
    # This study trained the model, so the code that it names is the user's own.
    model = load_model(job.input.models[job.params.models.index(name)], trust=True)
    frame = model.predict(job.input.source, **request.read_options)
    write_predictions(frame, job.output.predictions)
    write_json(job.output.notices, frame.attrs["notices"])

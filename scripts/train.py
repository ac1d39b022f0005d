from separatrix._workflow.job_runner import Job
from separatrix.data.dataset import Dataset
from separatrix.optimizer_benchmark.step_size_sweep import train_sweep
from separatrix.optimizer_benchmark.training import train_run
from separatrix.utils.io import load_pickle, save_pickle, write_csv


def main(job: Job) -> None:
    dataset, params = Dataset.load(job.input.dataset), job.params
    train = train_sweep if params.run.step_sizes else train_run
    result = train(dataset, load_pickle(job.input.split), params.run, params.grid, params.seed)
    history = result.build_history_table(dataset.schema.classes)
    write_csv(job.output.history, list(history), zip(*history.values(), strict=True))
    save_pickle(job.output.result, result)

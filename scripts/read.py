from separatrix._workflow.job_runner import Job
from separatrix.data.loading import read_dataset
from separatrix.data.split_columns import SplitColumns
from separatrix.utils.io import check_sha256, write_json


def main(job: Job) -> None:
    inputs, params = job.input, job.params
    for role, sha256 in job.sha256.items():
        check_sha256(getattr(inputs, role), params.sha256[role], sha256)
    test_file = getattr(inputs, "test_file", None)
    split_columns = SplitColumns(
        params.group,
        params.fold_column,
        test_file,
        params.time,
        params.group_copies,
        params.has_split_seed,
    )
    column_config = params.column_config.with_label_path(getattr(inputs, "labels", None))
    dataset = read_dataset(inputs.source, params.read_options, column_config, split_columns)
    dataset.save(job.output.dataset)
    write_json(job.output.hashes, job.sha256)

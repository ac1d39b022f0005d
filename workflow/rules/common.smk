# Loads the study, and names what the rules share.

import logging
import os
import re
import shutil
import sys
from copy import deepcopy
from functools import partial
from itertools import chain
from pathlib import Path
from types import SimpleNamespace

# A checkout runs its own code, whatever else is installed.
SOURCES = Path(workflow.current_basedir.get_path_or_uri(secret_free=True)).parents[1] / "src"
if SOURCES.is_dir():
    sys.path.insert(0, str(SOURCES))

from snakemake.logging import logger
from snakemake.settings.types import DeploymentMethod
from snakemake.utils import update_config

from separatrix import paths
from separatrix._workflow import fork_server
from separatrix._workflow.code_fingerprint import get_version
from separatrix._workflow.context import WorkflowContext
from separatrix._workflow.job_failures import JobFailureFilter
from separatrix._workflow.rule_helpers import RuleHelper
from separatrix._workflow.snakemake_adapter import SnakemakeAdapter
from separatrix._workflow.stale_locks import register_pid_file
from separatrix.config.checks import TABLE_COLUMNS, TABLE_NAMES_BY_ORIGIN
from separatrix.config.loading import load_study
from separatrix.errors import StudyError, require
from separatrix.models.base import get_family
from separatrix.models.registry import FAMILIES
from separatrix.results import Results
from separatrix.utils.io import sanitize_file_name
from separatrix.utils.manifest import find_outputs_newer_than_answer
from separatrix.utils.seeds import derive_seed

ENVIRONMENT = "../envs/separatrix.yaml"


def exit_with_error(error):
    logger.error(f"Error: {error}", extra={"cause": str(error)})
    sys.exit(1)


def load_context():
    require(
        not workflow.storage_settings.default_storage_provider,
        "--default-storage-provider is not supported, since jobs share files under results/. "
        "Run without it on a shared file system, and copy results/ afterwards.",
    )
    is_module = not Path(workflow.main_snakefile).resolve().is_relative_to(paths.HOME)
    uses_command_line = not is_module or has_command_line_study()
    # Study files are read again, since Snakemake reads 1e-3 as a string and `no` as false.
    overrides = dict(workflow.config_settings.config if uses_command_line else config)
    config_files = workflow.config_settings.configfiles if uses_command_line else None
    study_files = list(map(Path, config_files or []))
    if study_file := parse_path(overrides.pop("study", None)):
        study_files.insert(0, study_file)
    study_directory = parse_path(overrides.pop("study_folder", None))
    return WorkflowContext(
        study=load_study(study_files, overrides, study_directory, require_files=not is_module),
        study_file=study_files[0] if study_files else None,
        rules=rules,
        snakemake=SnakemakeAdapter(workflow),
        log_info=logger.info,
        exit_with_error=exit_with_error,
        uses_conda=DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method,
        is_module=is_module,
        is_main_process=workflow.is_main_process,
    )


def has_command_line_study():
    """Tell whether Snakemake merged a whole study from --configfile into a module's `config`."""
    command_line = workflow.config_settings.overwrite_config
    datasets = command_line.get("datasets")
    is_whole_study = (
        datasets
        and isinstance(datasets, dict)
        and all(isinstance(entry, dict) and "source" in entry for entry in datasets.values())
    )
    merged = deepcopy(config)
    update_config(merged, command_line)
    return bool(is_whole_study) and merged == config


def parse_path(value):
    """The launcher passes a path as a URI, since Snakemake leaves a URI unparsed."""
    if not value:
        return None
    return Path.from_uri(value) if str(value).startswith("file://") else Path(str(value))


try:
    CONTEXT = load_context()
except StudyError as error:
    exit_with_error(error)
if not CONTEXT.is_main_process or CONTEXT.uses_conda:
    # Cluster jobs and jobs in a conda environment start their own interpreter.
    os.environ.pop(fork_server.ADDRESS_VARIABLE, None)
FAILURES = JobFailureFilter(CONTEXT.results_directory)
logger.addFilter(FAILURES)
logging.raiseExceptions = False  # on a full disk, each line of the log would print a traceback
STUDY = CONTEXT.study
define_jobs = partial(RuleHelper, CONTEXT)


def index_by_file_name(named):
    return {sanitize_file_name(name): value for name, value in named.items()}


DATASET_NAMES = index_by_file_name({name: name for name in STUDY.datasets})
DATASET_CONFIGS, FIGURE_CONFIGS, PREDICTION_CONFIGS = map(
    index_by_file_name, (STUDY.datasets, STUDY.dataset_figure_configs, STUDY.predictions)
)
RUNS = {dataset: index_by_file_name(settings.runs) for dataset, settings in DATASET_CONFIGS.items()}
MODELS = {
    dataset: index_by_file_name(settings.models) for dataset, settings in DATASET_CONFIGS.items()
}
# A job that loads or describes any model has these as a param, which puts their modules into its
# code fingerprint.
MODEL_FAMILIES = list(FAMILIES.values())
DATASETS_WITH_RUNS = [
    dataset for dataset, settings in DATASET_CONFIGS.items() if settings.has_optimizer_grid
]
DATASETS_WITH_MODELS = [dataset for dataset in DATASET_CONFIGS if MODELS[dataset]]


def get_result_path(pattern):
    return str(CONTEXT.results_directory / pattern)


def expand_result_paths(pattern, **values):
    return expand(get_result_path(pattern), allow_missing=True, **values)


def get_dataset_config(wildcards):
    return DATASET_CONFIGS[wildcards.dataset]


def get_chunk(wildcards):
    return CHUNKS[wildcards.dataset][wildcards.chunk]


def list_pairs(by_dataset):
    return [(dataset, name) for dataset, names in by_dataset.items() for name in names]


def build_choice_regex(names):
    return "|".join(map(re.escape, sorted(set(names)))) or "(?!)"


wildcard_constraints:
    dataset=build_choice_regex(DATASET_CONFIGS),
    run="[^/]+",
    model="[^/]+",
    key="[^/]+",


# Intermediate files.
DATASET = get_result_path("work/datasets/{dataset}")
HASHES = get_result_path("work/hashes/{dataset}.json")
DATASET_SUMMARY = get_result_path("work/dataset_summaries/{dataset}.pickle")
SPLITS = get_result_path("work/splits/{dataset}/{purpose}.pickle")
GRID_SPLIT, MODEL_SPLITS = (SPLITS.replace("{purpose}", name) for name in ("grid", "models"))
RUN = get_result_path("work/runs/{dataset}/{run}.pickle")
EVALUATION = get_result_path("work/evaluations/{dataset}/{model}.pickle")
RAW_EVALUATION = get_result_path("work/raw_evaluations/{dataset}/{model}.pickle")
RAW_MODEL = get_result_path("work/raw_evaluations/{dataset}/{model}.model")
COVARIATES = get_result_path("work/covariates/{dataset}.pickle")
LEARNING_CURVE = get_result_path("work/learning/{dataset}/{model}.pickle")
ANALYSIS = get_result_path("work/analyses/{dataset}.pickle")
OPTIMIZER_COMPARISON = get_result_path("work/optimizer_comparisons/{dataset}.pickle")
MODEL_COMPARISON = get_result_path("work/comparisons/{dataset}.pickle")
RANKING = get_result_path("work/ranking.pickle")
SUMMARY = get_result_path("work/summary.pickle")
FIGURE_INDEX = get_result_path("work/figure_indices/{dataset}.pickle")
OVERVIEW = get_result_path("work/overview.pickle")


def list_run_files(wildcards):
    return expand(RUN, dataset=wildcards.dataset, run=list(RUNS[wildcards.dataset]))


def list_evaluation_files(wildcards):
    return expand(EVALUATION, dataset=wildcards.dataset, model=list(MODELS[wildcards.dataset]))


def make_member_input(pattern):
    def list_member_files(wildcards):
        model = MODELS[wildcards.dataset].get(wildcards.model)
        names = map(sanitize_file_name, model.members if model else [])
        return expand(pattern, dataset=wildcards.dataset, model=list(names))

    return list_member_files


def get_predicted_dataset(wildcards):
    return sanitize_file_name(PREDICTION_CONFIGS[wildcards.key].dataset)


def make_optional_input(by_dataset, pattern):
    return lambda w: expand(pattern, dataset=[w.dataset] if by_dataset[w.dataset] else [])


def get_table_outputs(*names):
    return {
        name: report(get_result_path(paths.TABLE.format(table=name)), category="Tables")
        for name in names
    }


def get_manuscript_paths(stem):
    return expand_result_paths(f"paper/{stem}.{{extension}}", extension=["tex", "md"])


# What the handlers below need to know about this run.
RUN_STATE = SimpleNamespace(is_whole_study=False, fork_server=None)


def list_study_targets(wildcards):
    RUN_STATE.is_whole_study = True
    directory = CONTEXT.results_directory
    logger.info(f"Results: {directory}", extra={"results": str(directory.absolute())})
    predictions = expand_result_paths(paths.PREDICTIONS, key=list(PREDICTION_CONFIGS))
    checks = [CHECK.manifest] if STUDY.checks else []
    return [get_result_path(paths.REPORT), *predictions, *checks]


def force_outdated_report(wildcards):
    """Snakemake ignores a file that was rebuilt with the same bytes, but `Results` refuses it."""
    if CONTEXT.is_main_process and find_outputs_newer_than_answer(CONTEXT.ownership.manifests):
        CONTEXT.snakemake.force_outputs([get_result_path(paths.REPORT)])
    return []


def check_output_ownership():
    if CONTEXT.is_main_process:
        try:
            CONTEXT.ownership.check_outputs(chain.from_iterable(CONTEXT.outputs_by_job.values()))
            register_pid_file()
        except (StudyError, OSError) as error:
            exit_with_error(error)


def ensure_fork_server():
    if not CONTEXT.uses_conda and fork_server.ADDRESS_VARIABLE not in os.environ:
        # The server exits when this reference to it is dropped.
        RUN_STATE.fork_server = fork_server.start_fork_server()
        if RUN_STATE.fork_server:
            os.environ[fork_server.ADDRESS_VARIABLE] = RUN_STATE.fork_server.address


def tidy():
    """Back up edited results, and delete obsolete ones."""
    shutil.rmtree(CONTEXT.results_directory / paths.FAILURES, ignore_errors=True)
    unverified_outputs = CONTEXT.invalidation.unverified_outputs
    for file, backup in CONTEXT.ownership.back_up_edited_files(unverified_outputs):
        notice = f"{file} was edited and will be rebuilt. Your version is kept as {backup}."
        logger.warning(notice, extra={"notice": notice})
    CONTEXT.ownership.remove_obsolete_files(CONTEXT.outputs_by_job)


def show_answers():
    if RUN_STATE.is_whole_study:
        logger.warning(f"\n{Results(CONTEXT.results_directory)!r}")


def show_failures():
    for cause in FAILURES.list_causes():
        logger.error(f"Error: {cause}", extra={"cause": cause})

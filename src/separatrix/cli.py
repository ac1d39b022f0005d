"""The `separatrix` command."""

import argparse
import sys
import warnings
from pathlib import Path

from separatrix._workflow.process import tune_garbage_collector
from separatrix.config.parsing import get_field_names
from separatrix.config.yaml_loader import is_study_file
from separatrix.data.config import ReadOptions
from separatrix.errors import ReadingWarning, StudyError, require
from separatrix.results import Results
from separatrix.version import __version__
lazy from separatrix._workflow.launcher import launch_workflow
lazy from separatrix.config.template import write_study_template
lazy from separatrix.inference.predictor import load_model
lazy from separatrix.inference.writers import write_predictions

_INTERRUPTED_EXIT_STATUS = 130  # as a shell reports Ctrl-C


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    tune_garbage_collector()
    parser = _build_parser()
    try:
        if arguments[:1] == ["run"]:
            # Only the first word can be the file: later ones may be values of Snakemake's flags.
            has_file = len(arguments) > 1 and not arguments[1].startswith("-")
            file = Path(arguments.pop(1)) if has_file else None
            options, flags = parser.parse_known_args(arguments)
            _run_study(file, options, flags)
        else:
            _predict_rows(parser.parse_args(arguments))
    except (StudyError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        print(
            "Interrupted. Finished jobs are kept: run the same command to resume.", file=sys.stderr
        )
        sys.exit(_INTERRUPTED_EXIT_STATUS)


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("separatrix", description="Classifier studies from tables.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser(
        "run",
        allow_abbrev=False,
        help="run a study, or start one from a table",
        usage="separatrix run [STUDY.yaml | TABLE --target COLUMN] [Snakemake's flags]",
        description="Without a file, runs the default study. Other flags go to Snakemake.",
    )
    run.add_argument("--target", metavar="COLUMN", help="the table's labels: a name or a position")
    run.add_argument("--verbose", action="store_true", help="show Snakemake's own output")
    predict = commands.add_parser("predict", help="label new rows with a saved model")
    predict.add_argument(
        "model", type=Path, help="such as results/NAME/models/DATASET/logistic.model"
    )
    predict.add_argument("table", type=Path)
    predict.add_argument(
        "-o", "--output", type=Path, help="a .csv, .tsv, .xlsx or .parquet file; by default, print"
    )
    predict.add_argument("--separator", help="one character, tab or spaces")
    predict.add_argument("--decimal", choices=[".", ","])
    predict.add_argument("--encoding")
    predict.add_argument("--samples", choices=["rows", "columns"])
    for flag in ("--skip-rows", "--header-rows"):
        predict.add_argument(flag, type=int, metavar="N")
    for flag in ("--day-first", "--header", "--multiline"):
        predict.add_argument(flag, action=argparse.BooleanOptionalAction)
    for flag in ("--missing", "--optional", "--names"):
        predict.add_argument(flag, action="append", help="once for each; as in a study")
    predict.add_argument(
        "--trust",
        action="append",
        default=[],
        metavar="TYPE",
        help="let the model use this type or package",
    )
    for command in (run, predict):
        command.add_argument("--sheet", help="the sheet of a workbook")
    return parser


def _run_study(file: Path | None, options: argparse.Namespace, flags: list[str]) -> None:
    if file is not None and not is_study_file(file):
        require(
            options.target is not None, f"{file} is a table: name its labels with --target COLUMN."
        )
        file = write_study_template(file, options.target, options.sheet)
    else:
        require(
            options.target is None,
            "--target goes with a table: separatrix run TABLE --target COLUMN.",
        )
    launch = launch_workflow(file, flags, options.verbose)
    if not launch.has_started:  # as under --unlock or --report
        for message in launch.messages:
            print(message, file=sys.stderr)
    elif not launch.job_count:
        print("Nothing to be done: all is up to date.", file=sys.stderr)
    if launch.has_started and launch.results_directory:
        print(Results(launch.results_directory))


def _predict_rows(options: argparse.Namespace) -> None:
    inputs = {options.table.resolve(), options.model.resolve()}
    require(
        options.output is None or options.output.resolve() not in inputs,
        f"{options.output} is an input, and would be lost. Choose another --output.",
    )
    read_options = {key: getattr(options, key, None) for key in get_field_names(ReadOptions)}
    with warnings.catch_warnings(action="ignore", category=ReadingWarning):
        frame = load_model(options.model, options.trust).predict(options.table, **read_options)
    for notice in frame.attrs["notices"]:
        print(f"Warning: {notice}", file=sys.stderr)
    write_predictions(frame, options.output)

"""The paths of the workflow's files, and of each result under results/<name>/."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the workflow inside the package; a checkout has it at the top.
HOME = _PACKAGE / "bundle" if (_PACKAGE / "bundle").is_dir() else _PACKAGE.parents[1]
DEFAULT_STUDY = HOME / "config" / "config.yaml"
BUILT_IN_DATA = HOME / "data" / "builtin"

# Under the working directory.
DOWNLOADS = Path("data/downloads")
STATE = Path(".snakemake/separatrix")  # all of it can be deleted
PID_FILES = STATE / "runners"
CACHE = STATE / "cache"  # used if the user's cache directory is not writable
PACKAGE_LINKS = STATE / "packages"
GENERATED_STUDIES = STATE / "calls"  # study files that `separatrix.run` writes

# Under results/<name>/: paths that code outside the rules needs.
REPORT = "report.html"
ANSWERS = "answers.json"
TABLE = "tables/{table}.csv"
MODEL = "models/{dataset}/{model}.model"
PREDICTIONS = "predictions/{key}.csv"
EDITED = "edited"
FRAMES = "frames"
LOGS, LOG = "logs", "logs/{job}.log"
MANIFESTS, MANIFEST = "receipts", "receipts/{job}.json"
TIMINGS, TIMING = "timings", "timings/{job}.json"
WORK = "work"  # intermediate files, whose formats may change
SIZE = "work/sizes/{dataset}.json"
PREDICTION_NOTICES = "work/predictions/{key}.json"
FAILURES = "work/failures"

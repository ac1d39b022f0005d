"""Downloads one file. It writes no manifest, since a download is identified by its hash."""

import sys
from pathlib import Path

from separatrix._workflow.job_runner import OUT_OF_DISK_STATUS
from separatrix.data.download import fetch_file
from separatrix.errors import StudyError, is_out_of_disk
from separatrix.utils.io import write_text

url, sha256, failure_file = sys.argv[1:]
try:
    fetch_file(url, sha256)
except (StudyError, OSError) as error:
    if is_out_of_disk(error):
        sys.exit(OUT_OF_DISK_STATUS)
    write_text(Path(failure_file), str(error))
    sys.exit(str(error))

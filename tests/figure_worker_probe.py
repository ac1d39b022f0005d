"""Renders pickled plot inputs in two workers, and prints measurements of them as JSON.

It runs as a script, since pytest's own threads and imports would affect the measurements.
"""

import json
import os
import resource
import sys
import time
from functools import partial
from pathlib import Path

from separatrix.reporting.plots.registry import FIGURES, render_figures
from separatrix.utils.io import load_pickle, save_pickle

parent_modules = set()  # stays empty in a worker that imports this module again


def record_task(plot, output_directory, inputs):
    yield from plot(inputs)
    record = {
        "pid": os.getpid(),
        "cpu_seconds": time.process_time(),
        "new_modules": sorted(sys.modules.keys() - parent_modules),
    }
    (output_directory / f"{os.getpid()}.json").write_text(json.dumps(record))


def main(directory):
    all_inputs = load_pickle(directory / "inputs.pickle")
    for plots in FIGURES.values():
        plots[:] = [partial(record_task, plot, directory) for plot in plots]
    os.register_at_fork(before=lambda: parent_modules.update(sys.modules))
    save_pickle(directory / "figures.pickle", render_figures(all_inputs, process_count=2))
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    measurements = {
        "children_cpu_seconds": usage.ru_utime + usage.ru_stime,
        "workers": [json.loads(path.read_text()) for path in directory.glob("*.json")],
    }
    print(json.dumps(measurements))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

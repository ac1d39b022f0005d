"""Prints the tables of docs/performance.md and docs/statistics.md.

python benchmarks/run.py [any keys of BENCHMARKS]
"""

import sys
import warnings

import batches
import cases
import features
import histories
import interval_coverage
import leak_audit
import online
import paths
import permutations
import single_fit
import steps
import studies
from threadpoolctl import threadpool_limits

ALL_CASES = cases.DEVELOPMENT_CASES | cases.HELD_OUT_CASES
BENCHMARKS = {
    "tuning": lambda: paths.run_benchmark(cases.SUITE_CASES, "l2"),
    "lasso": lambda: paths.run_benchmark(cases.SUITE_CASES | cases.WIDE_CASES, "l1"),
    "classes": batches.run_benchmark,
    "step": lambda: steps.run_benchmark(cases.SUITE_CASES),
    "fit": lambda: single_fit.run_benchmark(ALL_CASES),
    "histories": lambda: histories.run_benchmark(ALL_CASES),
    "online": lambda: online.run_benchmark(ALL_CASES),
    "permutations": lambda: permutations.run(cases.SUITE_CASES | {"Golub": cases.load_golub}),
    "accuracy": studies.benchmark_accuracy,
    "mljar": studies.compare_with_mljar,
    "features": features.run_benchmark,
    "stages": studies.benchmark_stages,
    "scaling": studies.benchmark_scaling,
    "leaks": leak_audit.run_benchmark,
    "coverage": interval_coverage.run,
    "sites": interval_coverage.print_site_table,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the tables report the suboptimality of unconverged peers
    with threadpool_limits(1):
        for name in sys.argv[1:] or BENCHMARKS:
            BENCHMARKS[name]()

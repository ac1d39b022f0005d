"""Times a step of gradient descent, with its history, against its two matrix products."""

from functools import partial

import numpy as np
from timing import format_duration, format_ratio, measure_min_cpu_time, print_heading, print_row

from separatrix import LinearClassifier

STEP_COUNT = 1000


def compute_matrix_products(design, weights):
    for _ in range(STEP_COUNT):
        (weights @ design.T) @ design


def run_benchmark(cases):
    print_heading("A training step", "data", "classes", "step", "its two products", "ratio")
    for name, load_case in cases.items():
        X, y = load_case()
        class_count, design = y.max() + 1, np.column_stack([np.ones(len(X)), X])
        weights = np.ones((class_count if class_count > 2 else 1, design.shape[1]))
        model = LinearClassifier(
            "softmax", "gd", step=0.01, iterations=STEP_COUNT, record_weights=False
        )
        fit_seconds, _ = measure_min_cpu_time(partial(model.fit, X, y), round_count=2)
        baseline_seconds, _ = measure_min_cpu_time(
            partial(compute_matrix_products, design, weights), round_count=2
        )
        step_seconds, product_seconds = fit_seconds / model.n_iter_, baseline_seconds / STEP_COUNT
        print_row(
            name,
            class_count,
            format_duration(step_seconds),
            format_duration(product_seconds),
            format_ratio(step_seconds / product_seconds),
        )

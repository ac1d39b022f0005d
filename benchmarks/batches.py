"""Times the tuning of l2 with many classes, against scikit-learn's grid search."""

from functools import partial

import numpy as np
from cases import generate_dataset
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from timing import format_duration, format_ratio, measure_min_cpu_time, print_heading, print_row

from separatrix.estimator_cv import LinearClassifierCV


def run_benchmark():
    title = "5 folds × 6 values of l2 and a refit, on 1,500 × 10"
    print_heading(title, "classes", "LinearClassifierCV", "GridSearchCV", "speed-up")
    penalties = np.geomspace(1, 1e-5, 6)
    for class_count in (15, 50, 150):
        y = np.arange(1500) % class_count
        class_means = np.random.default_rng(1).normal(size=(class_count, 10))
        X = generate_dataset(1500, 10)[0] + class_means[y]
        search = LinearClassifierCV(l2=penalties)
        peer_search = GridSearchCV(LogisticRegression(), {"alpha": 1200 * penalties})
        seconds, _ = measure_min_cpu_time(partial(search.fit, X, y), round_count=2)
        peer_seconds, _ = measure_min_cpu_time(partial(peer_search.fit, X, y), round_count=2)
        speed_up = format_ratio(peer_seconds / seconds)
        print_row(class_count, format_duration(seconds), format_duration(peer_seconds), speed_up)

"""Times twenty shuffled epochs of single-sample SGD against scikit-learn's compiled loops."""

from functools import partial

from sklearn.linear_model import Perceptron, SGDClassifier
from timing import format_duration, format_ratio, print_heading, print_row, time_interleaved

from separatrix import LinearClassifier

EPOCH_COUNT = 20


def run_benchmark(cases):
    print_heading(
        "Single-sample SGD",
        "data",
        "cost",
        "Separatrix",
        "scikit-learn",
        "speed-up",
        "training accuracy: Separatrix, scikit-learn",
    )
    make_model = partial(
        LinearClassifier,
        optimizer="sgd",
        iterations=EPOCH_COUNT,
        tolerance=0,
        keep="last",
        multiclass="one_vs_all",
        options={"batch_size": 1},
    )
    peer_params = {"max_iter": EPOCH_COUNT, "tol": None, "random_state": 0}
    for name, load_case in cases.items():
        X, y = load_case()
        step_size = 0.1 / (X**2).sum(axis=1).mean()
        models_by_cost = {
            "perceptron": (make_model("perceptron", l2=0, step=1), Perceptron(**peer_params)),
            "softmax": (
                make_model("softmax", step=step_size),
                SGDClassifier("log_loss", learning_rate="constant", eta0=step_size, **peer_params),
            ),
        }
        for cost, (model, peer) in models_by_cost.items():
            model.fit(X[::10], y[::10])  # compiles the kernel, once per process
            fits = {"separatrix": partial(model.fit, X, y), "peer": partial(peer.fit, X, y)}
            seconds, _ = time_interleaved(fits, timeout=5)
            print_row(
                name,
                cost,
                format_duration(seconds["separatrix"]),
                format_duration(seconds["peer"]),
                format_ratio(seconds["peer"] / seconds["separatrix"]),
                f"{model.score(X, y):.3f}, {peer.score(X, y):.3f}",
            )

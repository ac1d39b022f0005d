"""Describes a linear model for the methods text."""

from separatrix.models.config import L1_SHARE, ModelConfig
from separatrix.models.description import format_cost, format_param_value
from separatrix.models.linear.config import has_relative_l1


def describe_linear_model(config: ModelConfig) -> list[str]:
    """Return phrases for the cost, penalties and class weights that are not tuned."""
    training, tune = config.training, config.tune
    assert training
    phrases = []
    if "cost" not in tune:
        is_logistic = training.cost == "softmax"
        phrases.append("logistic regression" if is_logistic else f"{format_cost(training)} cost")
    if has_relative_l1(config):
        fraction = "a fraction" if L1_SHARE in tune else f"{config.l1_share:g}"
        phrases.append(f"L1 penalty {fraction} of the smallest that sets all weights to zero")
    elif training.l1 and "l1" not in tune:
        phrases.append(f"L1 penalty {training.l1:g}")
    if training.l2 and "l2" not in tune:
        phrases.append(f"L2 penalty {training.l2:g}")
    if not (training.l1 or training.l2 or tune.keys() & {"l1", "l2"}):
        phrases.append("unpenalized")
    if training.class_weight:
        phrases.append(f"class weights {format_param_value(training.class_weight)}")
    return phrases

"""The mljar run of the whole-study benchmark. Needs the environment benchmarks/.peers."""

import pandas as pd
from supervised import AutoML

table = pd.read_csv("spam.csv")
automl = AutoML(
    mode="Explain",
    algorithms=["Baseline", "Linear", "Decision Tree", "Random Forest", "Nearest Neighbors"],
    validation_strategy={
        "validation_type": "kfold",
        "k_folds": 5,
        "shuffle": True,
        "stratify": True,
    },
    eval_metric="accuracy",
    explain_level=1,
    train_ensemble=False,
    results_path="mljar",
)
automl.fit(table.drop(columns="type"), table["type"])
print(automl.get_leaderboard(original_metric_values=True).metric_value.max())

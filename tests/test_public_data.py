"""Published tables run with no settings but the source and the target."""

import json

import numpy as np


def test_public_files_reach_expected_accuracy(public_data, workspace):
    metadata_by_file = json.loads((public_data / "real.json").read_text())
    datasets = {
        name: {"source": str(public_data / "real" / name), "target": metadata["target"]}
        | (
            {"sheet": metadata["sheet"], "drop": metadata["left_out"]}
            if "sheet" in metadata
            else {}
        )
        for name, metadata in metadata_by_file.items()
    }
    # The reference includes ecoli's two classes of two rows, which are set aside by default.
    datasets["ecoli.data"]["classes"] = ["cp", "im", "imL", "imS", "imU", "om", "omL", "pp"]
    workspace.write_study({"datasets": datasets, "costs": [], "models": ["logistic"]})
    workspace.run("results/study/tables/summary.csv", "results/study/tables/datasets.csv")
    sizes = workspace.read_table("datasets").set_index("dataset")
    accuracy = (
        workspace.read_table("summary").query("metric == 'accuracy'").set_index("dataset")["mean"]
    )
    for name, metadata in metadata_by_file.items():
        assert (sizes.rows[name], sizes.classes[name]) == (metadata["rows"], metadata["classes"])
        np.testing.assert_allclose(accuracy[name], metadata["accuracy"], atol=0.03, err_msg=name)

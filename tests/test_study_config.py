from pathlib import Path

import pytest

from separatrix.config.loading import load_study
from separatrix.config.models import DEFAULT_MODELS
from separatrix.config.template import write_study_template
from separatrix.errors import StudyError

IRIS = "datasets: {iris: {source: 'builtin:iris'}}\n"


def load_text(tmp_path, text, **overrides):
    (tmp_path / "my study.yaml").write_text(text)
    return load_study([tmp_path / "my study.yaml"], overrides)


def test_the_default_study_has_34_pairs_on_seven_datasets():
    study = load_study([])
    assert study.name == "default"
    run_counts = [
        (len(dataset.runs), len(dataset.inapplicable_runs)) for dataset in study.datasets.values()
    ]
    assert run_counts == [(34, 6)] * 7


def test_study_ignores_the_default_study_and_datasets_override_its_keys(tmp_path):
    study = load_text(
        tmp_path,
        """
        training: {l2: 1e-3, iterations: 7}
        costs: [logistic, perceptron]
        optimizers:
          gd: {step: {logistic: 1, perceptron: 0.1}}
          online: {method: sgd, batch_size: 1, shuffle: no, epochs: 2}
        datasets:
          a: {source: "builtin:iris", class_names: {setosa: no, 01: 02}}
          b: {source: "builtin:ring", training: {l2: 0},
              costs: [hinge], optimizers: [adam], models: {}}
        """,
    )
    first, second = study.datasets.values()
    assert (study.name, len(first.models), second.models) == ("my study", len(DEFAULT_MODELS), {})
    assert first.column_config.class_names == {"setosa": "no", "01": "02"}
    assert first.runs["logistic-gd"].pipeline.training.step == 1
    assert first.runs["perceptron-gd"].pipeline.training.step == 0.1
    online = first.runs["logistic-online"].pipeline.to_settings()
    expected = {
        "cost": "softmax",
        "optimizer": "sgd",
        "shuffle": False,
        "iterations": 2,
        "l2": 1e-3,
    }
    assert {key: online[key] for key in expected} == expected
    overridden = second.runs["hinge-adam"].pipeline.to_settings()
    assert (overridden["l2"], overridden["iterations"]) == (0, 7)


def test_string_overrides_are_converted_to_numbers(tmp_path):
    study = load_text(tmp_path, IRIS + "training: {iterations: 5}", training={"l2": "1e-2"})
    settings = study.datasets["iris"].runs["softmax-gd"].pipeline.to_settings()
    assert (settings["l2"], settings["iterations"]) == (0.01, 5)


def test_fixing_a_setting_of_a_default_model_removes_it_from_tuning(tmp_path):
    text = IRIS + "models: {logistic: {l2: 0.5}, tree: {params: {max_depth: 2}}}"
    models = load_text(tmp_path, text).datasets["iris"].models
    assert (models["logistic"].tune, models["logistic"].training.l2) == ({}, 0.5)
    assert list(models["tree"].tune) == ["min_samples_leaf"]


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "is a mapping"),
        ("seed: 1", "`datasets` is required"),
        ("datasets: [", "not valid YAML"),
        (IRIS + "seed: 1\nseed: 2", "line 3: 'seed' is given twice"),
        (IRIS + "optimisers: [gd]", "Did you mean 'optimizers'"),
        (IRIS + "training: {iteratons: 5}", "training: .*Did you mean 'iterations'"),
        (IRIS + "training: {l2: -1}", "l2 must be 0 or more"),
        (IRIS + "validation: {folds: many}", "`folds` cannot be 'many'"),
        (IRIS + "validation: {folds: 1}", "folds must be 2 or more, got 1"),
        (IRIS + "validation: {contrasts: 5}", "`contrasts` cannot be 5"),
        (IRIS + "models: [tree, Tree]", "'tree' and 'Tree' differ only in letter case"),
        (IRIS + "validation: {metric: acuracy}", "Did you mean 'accuracy'"),
        (IRIS + "costs: [sofmax]", "Did you mean 'softmax'"),
        (IRIS + "optimizers: {sgd: {batchsize: 1}}", "Did you mean 'batch_size'"),
        (IRIS + "optimizers: {sgd: {batch_size: half}}", "`batch_size` cannot be 'half'"),
        (
            IRIS + "models: {m: {cost: hinge, optimizer: newton}}",
            "models.m: newton relies on curvature",
        ),
        (IRIS + "models: {m: {cost: softmax, tune: {l3: [1]}}}", "unknown key 'l3'"),
        (
            IRIS + f"models: {{m: {{tune: {{l2: {[1] * 50}, epochs: {[1] * 50}}}}}}}",
            "2,500 combinations",
        ),
        (IRIS + "predict: {p: {model: forrest, source: x.csv}}", "Did you mean 'forest'"),
        (IRIS + "predict: {p: {model: [a], source: x.csv}}", "`model` takes one name"),
        ("datasets: {a: {source: ~nouser/x, target: y}}", "no file ~nouser/x"),
        (IRIS + "name: ../elsewhere", "will name a file"),
        (IRIS + "format: 2", "Upgrade"),
        (IRIS + "plugins: [absent.py]", "absent.py is not a Python file"),
        (IRIS + "checks: [{name: a, table: runs, column: b}]", "check 1: give `min` or `max`"),
        ("datasets: {a: {source: absent.csv, target: y}}", "no file absent.csv"),
        ("datasets: {a: {source: my study.yaml}}", "`target` is required"),
        ("datasets: {a: {source: 'http://127.0.0.1/a.csv', target: y}}", "needs `sha256`"),
    ],
)
def test_error_names_the_file_and_the_key(text, message, tmp_path):
    with pytest.raises(StudyError, match=f"^my study.yaml: .*{message}"):
        load_text(tmp_path, text)


def test_template_is_reused_for_the_same_target_and_never_overwritten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = Path("my data.csv")
    table.write_text(
        "x,y,z\n" + "".join(f"{row**2 % 7},{row % 2},{row % 3}\n" for row in range(30))
    )
    file = write_study_template(table, "y", None)
    assert list(load_study([file]).datasets) == ["my_data"]
    assert write_study_template(table, "y", None) == file == Path("my_data.yaml")
    assert write_study_template(table, "z", None) == Path("my_data-2.yaml")
    with pytest.raises(StudyError, match="absent"):
        write_study_template(table, "absent", None)
    assert not Path("my_data-3.yaml").exists()

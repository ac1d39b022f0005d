import ast
import re
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from importlib.util import find_spec

import pytest
from support import ROOT

import separatrix
from separatrix._workflow.fork_server import PRELOADED_MODULES

PACKAGE = ROOT / "src" / "separatrix"
# Each layer may import from those before it.
LAYERS = """version paths errors utils diagnostics method_registry metrics autodiff costs
optimization optimizers data preprocessing models estimator estimator_cv serialization inference
statistics inspection model_selection optimizer_benchmark comparison analysis config results
reporting _workflow api cli __main__"""


def build_import_graph(package):
    """Map each module to the package's modules that it imports, lazily or for types too."""
    files = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path
        for path in package.rglob("*.py")
    }
    files = {name.removesuffix(".__init__"): path for name, path in files.items()}
    del files[package.name]  # it only exports names

    def iter_imported_modules(node):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports must be absolute"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in files else node.module

    return {
        name: {*iter_imported_modules(node) for node in ast.walk(ast.parse(path.read_text()))}
        & files.keys()
        for name, path in files.items()
    }


def get_layer(module):
    return module.split(".")[1]


def test_modules_import_only_from_lower_layers():
    layers, graph = LAYERS.split(), build_import_graph(PACKAGE)
    assert set(map(get_layer, graph)) == set(layers)
    upward_imports = [
        (module, imported)
        for module, imports in graph.items()
        for imported in imports
        if layers.index(get_layer(imported)) > layers.index(get_layer(module))
    ]
    assert upward_imports == []


def test_there_is_no_import_cycle():
    order = TopologicalSorter(build_import_graph(PACKAGE)).static_order()
    assert "separatrix.optimization.loop" in list(order)


@pytest.mark.parametrize(
    "statement",
    ["from pack import {}", "import pack.{}", "from pack.{} import x", "lazy from pack import {}"],
)
def test_a_cycle_is_detected_in_every_form_of_import(statement, tmp_path):
    (package := tmp_path / "pack").mkdir()
    (package / "__init__.py").touch()
    (package / "first.py").write_text(statement.format("second"))
    (package / "second.py").write_text(statement.format("first"))
    with pytest.raises(CycleError):
        TopologicalSorter(build_import_graph(package)).prepare()


@pytest.mark.parametrize("name", sorted(set(separatrix.__all__) - {"__version__", "StudyError"}))
def test_public_names_have_parameters_and_an_example(name):
    assert re.search(r"Parameters\n *-{5}.*>>> ", getattr(separatrix, name).__doc__, re.S)


@pytest.mark.parametrize(
    "module",
    [
        "optimizer_benchmark.training",
        "model_selection.cross_validation",
        "_workflow.rule_helpers",
        "config.loading",
        "cli",
    ],
)
def test_light_modules_import_no_heavy_library(module):
    code = f"import sys, separatrix.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "sklearn", "matplotlib", "numba", "snakemake"} & set(loaded)


@pytest.mark.parametrize("module", PRELOADED_MODULES)
def test_the_fork_server_preloads_modules_that_exist(module):
    assert find_spec(module)


def test_the_slurm_profile_names_only_rules_that_exist(workspace):
    workspace.write_study({"datasets": {"iris": {"source": "builtin:iris"}}})
    listing = workspace.call(workspace.build_snakemake_command("--list-rules"))
    groups = (ROOT / "profiles/slurm/config.yaml").read_text().split("\ngroups:")[1]
    grouped_rules = re.findall(r"- (\w+)=[a-z]", groups.split("group-components")[0])
    assert grouped_rules
    assert set(grouped_rules) <= set(listing.split())

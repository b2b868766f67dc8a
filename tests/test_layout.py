"""The modules import each other in one direction only. Imports inside functions count; those for types alone do not."""

import ast
import graphlib
import importlib.util
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# Each folder imports only from itself and those before it.
LAYERS = [
    *(f"_core.{name}" for name in ["runtime", "data", "model", "path", "step", "knots", "neighbors"]),
    *["_base", "_families", "_data", "_spectral", "_paths", "_linear", "_selection", "_composite", "_neighbors"],
]
pytestmark = pytest.mark.skipif(not (ROOT / "_core").exists(), reason="needs the sources")


def python_imports(node):
    if isinstance(node, ast.ImportFrom) and node.level:
        yield "." * node.level + (node.module or ""), [alias.name for alias in node.names]
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from python_imports(child)


def import_graph():
    imports = {}
    for file in ROOT.glob("shrinkfast/_*/[!_]*.py"):
        imports[f"shrinkfast.{file.parent.name}.{file.stem}"] = list(python_imports(ast.parse(file.read_text())))
    for file in ROOT.glob("_core/*/*.p[xy][dx]"):
        found = re.findall(r"^ *from (\.\S*) c?import (.*)", file.read_text(), re.MULTILINE)
        name = f"shrinkfast._core.{file.parent.name}.{file.stem}"
        imports.setdefault(name, []).extend((source, names.split(", ")) for source, names in found)
    graph = {name: set() for name in imports}
    for name, statements in imports.items():
        for source, names in statements:
            module = importlib.util.resolve_name(source, name.rpartition(".")[0])
            graph[name] |= {module, *(f"{module}.{each}" for each in names)} & imports.keys()
    return graph


def layer(module):
    return LAYERS.index(module.removeprefix("shrinkfast.").rpartition(".")[0])


def test_no_module_imports_itself_through_others():
    assert len(list(graphlib.TopologicalSorter(import_graph()).static_order())) > 100


def test_each_folder_imports_only_those_before_it():
    graph = import_graph()
    assert [(module, used) for module in graph for used in graph[module] if layer(used) > layer(module)] == []

"""Rules for the source as a whole, which no linter holds."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import fasteval as fe

PACKAGE = Path(fe.__file__).parent
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in PACKAGE.glob("_*/**/*.py")
}


def nodes(tree, kind):
    return [node for node in ast.walk(tree) if isinstance(node, kind)]


def test_no_modules_import_one_another_even_for_annotations():
    graph = {
        name: MODULES.keys()
        & {
            imported
            for node in nodes(tree, ast.ImportFrom)
            for imported in (node.module, *(f"{node.module}.{own.name}" for own in node.names))
        }
        for name, tree in MODULES.items()
    }
    assert "fasteval._kernels.jit" in graph["fasteval._kernels.sort"]
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_no_two_classes_share_a_name():
    current = (tree for name, tree in MODULES.items() if not name.endswith("old_names"))
    names = Counter(node.name for tree in current for node in nodes(tree, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []

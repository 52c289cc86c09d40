"""Test that each public name has a docstring, as the reference documentation states."""

import ast
import tomllib
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import pytest

PUBLIC_MODULES = [
    module
    for path in sorted(Path(__file__).parents[2].glob("packages/*/pyproject.toml"))
    for module in tomllib.loads(path.read_text("utf-8"))["tool"]["aidokit"]["public"]
]


def find_docstring(module, name):
    """Return the docstring of `name` from the source code of `module`.

    At run time, a class can inherit a docstring and a constant has none.
    """
    body = ast.parse(Path(import_module(module).__file__).read_bytes()).body
    for node, next_node in pairwise([*body, None]):
        match node:
            case ast.ImportFrom(names=aliases) if name in {alias.name for alias in aliases}:
                return find_docstring(node.module, name)
            case ast.ClassDef() | ast.FunctionDef() if node.name == name:
                return ast.get_docstring(node)
            case (
                ast.Assign(targets=[ast.Name(id=target_name)])
                | ast.AnnAssign(target=ast.Name(id=target_name))
            ):
                if target_name == name:
                    return isinstance(next_node, ast.Expr) and ast.literal_eval(next_node.value)
    return None


@pytest.mark.parametrize("module", PUBLIC_MODULES)
def test_every_public_name_has_explicit_docstring(module):
    assert [
        name for name in import_module(module).__all__ if not find_docstring(module, name)
    ] == []

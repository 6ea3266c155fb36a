"""No files import each other in a circle. Imports for types, and those inside functions, count too."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import berry_tui


def imports_in(package):
    """For each module, the modules of the package that it imports."""
    files = {}
    for path in package.rglob("*.py"):
        files[".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")] = path
    graph = {}
    for module, path in files.items():
        named = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                named |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                above = path.relative_to(package.parent).parts[: -node.level] if node.level else ()
                source = ".".join(filter(None, (*above, node.module)))
                named |= {one if (one := f"{source}.{alias.name}") in files else source for alias in node.names}
        graph[module] = (named & files.keys()) - {module}
    return graph


def test_the_source_has_none():
    TopologicalSorter(imports_in(Path(berry_tui.__file__).parent)).prepare()


def test_one_that_hides_in_a_function_or_behind_type_checking_is_found(tmp_path):
    (package := tmp_path / "sample").mkdir()
    (package / "first.py").write_text("if TYPE_CHECKING:\n    from sample.second import Thing")
    (package / "second.py").write_text("def later():\n    from . import first")
    with pytest.raises(CycleError):
        TopologicalSorter(imports_in(package)).prepare()

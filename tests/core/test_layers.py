"""The architecture of docs/internals/architecture.md, enforced."""

import ast
import graphlib
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "aosolve"
LAYERS = [
    *("errors", "arrays", "system", "jit", "numbers", "core", "model", "language", "plan", "bdd", "simplify", "cnf"),
    *(
        "formats",
        "pictures",
        "eliminate",
        "buckets",
        "search",
        "relax",
        "optimise",
        "learn",
        "gates",
        "estimate",
        "backtrack",
        "ancestral",
    ),
    *("graph", "listing", "parallel", "auto", "many", "api", "reference", "hybrid", "experiments", "cli"),
    *("__main__", "__init__"),
]
ONLY_IN = {"click": "cli", "rich": "cli", "numba": "jit", "llvmlite": "jit"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize(
    "layer", sorted(path.stem for path in PACKAGE.iterdir() if path.stem not in ("__pycache__", "py"))
)
def test_imports_run_one_way(layer):
    for path in [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]:
        for top, *rest in imports(path):
            assert ONLY_IN.get(top, layer) == layer, path
            if top == "aosolve" and rest and rest[0] != "__version__":
                assert LAYERS.index(rest[0]) <= LAYERS.index(layer), (path, rest)


def test_no_module_imports_itself_by_way_of_others():
    """Imports inside functions count too. A package's own `__init__` may gather its modules."""
    paths = {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
    graph = {
        name: {other for parts in imports(path) for other in (".".join(parts), ".".join(parts[:-1])) if other in paths}
        for name, path in paths.items()
    }
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(paths)


def test_no_two_classes_share_one_of_the_fields_main_words():
    names = [
        node.name
        for path in PACKAGE.rglob("*.py")
        for node in ast.parse(path.read_text(encoding="utf-8")).body
        if isinstance(node, ast.ClassDef)
    ]
    assert [word for word in ("Network", "Tree", "Trail", "Search", "Formula") if names.count(word) > 1] == []

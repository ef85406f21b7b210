"""No modules import each other, in Python or in Rust, and the Python packages form layers."""

import pytest

from support import ROOT
from support.import_graphs import build_python_graph, build_rust_graph, find_cycles, merge_submodules

PYTHON_PACKAGE = ROOT / "python" / "rgfast"
LAYERS = (
    "_core",
    "errors",
    "base",
    "tables",
    "data",
    "pooling",
    "classical",
    "irt",
    "guessing",
    "inference",
    "models",
    "pipeline",
    "missing",
    "generation",
    "study",
    "reporting",
    "cli",
)
"""A package may import only itself and those before it."""


def format_cycles(graph):
    return [" -> ".join(".".join(module[1:] or module) for module in cycle) for cycle in find_cycles(graph)]


def list_layer_violations(graph, layers):
    """The root package re-exports every layer, so no layer may import it. An unlisted package raises."""
    ranks = {(layer,): rank for rank, layer in enumerate(layers)} | {(): len(layers)}
    return [
        f"{'.'.join(module)} imports {'.'.join(imported)}"
        for module, imports in sorted(graph.items())
        for imported in sorted(imports)
        if ranks[imported[1:2]] > ranks[module[1:2]]
    ]


def assert_empty(violations):
    assert not violations, "\n".join(["", *violations])


def test_python_packages_import_only_earlier_layers():
    graph = build_python_graph(PYTHON_PACKAGE)
    assert {module[1] for module in graph if module[1:]} == set(LAYERS)
    assert_empty(list_layer_violations(graph, LAYERS))


def test_python_modules_have_no_import_cycle():
    assert_empty(format_cycles(build_python_graph(PYTHON_PACKAGE)))


@pytest.mark.parametrize("crate", ["core", "bindings"])
def test_rust_files_have_no_import_cycle(crate):
    assert_empty(format_cycles(build_rust_graph(ROOT / "rust" / crate / "src")))


@pytest.mark.parametrize("crate", ["core", "bindings"])
def test_rust_top_level_modules_have_no_import_cycle(crate):
    assert_empty(format_cycles(merge_submodules(build_rust_graph(ROOT / "rust" / crate / "src"), 2)))


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return directory


def list_cycle_members(graph):
    return [{".".join(module[1:]) for module in cycle} for cycle in find_cycles(graph)]


PYTHON_FILES = {
    "__init__.py": "",
    "low/__init__.py": "",
    "low/first.py": "import os",
    "low/second.py": "from package.low.first import value",
    "high/__init__.py": "from package.low import second",
}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("# import package.low.second\ntext = 'import package.low.second'", []),
        ("import package.low.second", [{"low.first", "low.second"}]),
        ("from package.low import second", [{"low.first", "low.second"}]),
        ("from . import second", [{"low.first", "low.second"}]),
        ("if TYPE_CHECKING:\n    from .second import value", [{"low.first", "low.second"}]),
        ("def load():\n    from ..high import value", [{"low.first", "low.second", "high"}]),
    ],
)
def test_python_graph_detects_cycle(tmp_path, code, expected):
    package = write_files(tmp_path / "package", PYTHON_FILES | {"low/first.py": code})
    assert list_cycle_members(build_python_graph(package)) == expected


def test_layer_check_detects_import_of_later_layer(tmp_path):
    graph = build_python_graph(write_files(tmp_path / "package", PYTHON_FILES))
    assert list_layer_violations(graph, ["low", "high"]) == []
    assert list_layer_violations(graph, ["high", "low"]) == ["package.high imports package.low.second"]


RUST_FILES = {
    "lib.rs": "mod high;\npub mod low;",
    "high.rs": "use crate::low::second::Second;",
    "low/mod.rs": "pub mod first;\npub mod second;\n#[cfg(test)]\nmod tests;\nfn run() { first::run() }",
    "low/first.rs": "",
    "low/second.rs": "use super::first::First;",
    "low/tests.rs": "use crate::high::High;",
}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('// use super::second::Second;\nconst TEXT: (char, &str) = (\'"\', "crate::high::High");', []),
        ("#[cfg(test)]\nmod tests { use crate::high::High; }\nmod inner { use super::First; }", []),
        ("pub(in crate::low) struct First;", []),
        ("use super::second::Second;", [{"low.first", "low.second"}]),
        ("use self::super::second::*;", [{"low.first", "low.second"}]),
        ("use crate::{low::{second::{self as other}}};", [{"low.first", "low.second"}]),
        ("mod inner { use super::super::second::Second; }", [{"low.first", "low.second"}]),
        ("#[cfg(test)]\nuse std::fmt;\nuse super::Parent;", [{"low.first", "low"}]),
        ("fn run<'a>(x: &'a u8) { crate::high::run::<u8>(x) }", [{"low.first", "low.second", "high"}]),
    ],
)
def test_rust_graph_detects_file_cycle(tmp_path, code, expected):
    graph = build_rust_graph(write_files(tmp_path, RUST_FILES | {"low/first.rs": code}))
    assert list_cycle_members(graph) == expected


def test_rust_graph_follows_imported_module_name(tmp_path):
    files = RUST_FILES | {"high.rs": "use crate::low as base;\nfn run() { base::first::run() }"}
    assert ("crate", "low", "first") in build_rust_graph(write_files(tmp_path, files))["crate", "high"]


def test_rust_graph_detects_top_level_cycle_without_file_cycle(tmp_path):
    assert list_cycle_members(merge_submodules(build_rust_graph(write_files(tmp_path, RUST_FILES)), 2)) == []
    files = {"low/mod.rs": "mod first;\npub mod second;\nuse crate::high::High;"}
    graph = build_rust_graph(write_files(tmp_path, files))
    assert list_cycle_members(graph) == []
    assert list_cycle_members(merge_submodules(graph, 2)) == [{"high", "low"}]

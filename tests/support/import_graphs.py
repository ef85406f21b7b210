"""Import graphs of Python packages and Rust crates, as {module: set of imported modules}.

A module is a tuple of name segments.
"""

import ast
import re
from graphlib import CycleError, TopologicalSorter

RUST_COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\br(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.DOTALL
)
RUST_TOKEN = re.compile(r"#\[cfg\(test\)\]|pub\([^)]*\)|::|\w+|\S")


def find_cycles(graph):
    """Return cycles as lists in import order. Removing one import from each leaves the graph acyclic."""
    graph, cycles = {module: sorted(imports - {module}) for module, imports in sorted(graph.items())}, []
    while True:
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            cycles.append(cycle := error.args[1][::-1])
            graph[cycle[0]].remove(cycle[1])
        else:
            return cycles


def merge_submodules(graph, depth):
    """Return the graph between modules truncated to `depth` segments."""
    merged = {module[:depth]: set() for module in graph}
    for module, imports in graph.items():
        merged[module[:depth]] |= {imported[:depth] for imported in imports} - {module[:depth]}
    return merged


def _find_defining_module(path, modules):
    """Return the longest prefix of `path` in `modules`, or None for an external path."""
    return next((path[:length] for length in range(len(path), 0, -1) if path[:length] in modules), None)


def build_python_graph(package_directory):
    """Imports under `TYPE_CHECKING`, inside functions and in stub files count."""
    files = {
        path.relative_to(package_directory.parent).with_suffix("").parts: path
        for pattern in ("*.py", "*.pyi")
        for path in package_directory.rglob(pattern)
    }
    graph = {parts[:-1] if parts[-1] == "__init__" else parts: set() for parts in files}
    for parts, file in files.items():
        paths = _iter_python_imports(ast.parse(file.read_text(encoding="utf-8")), package=parts[:-1])
        imports = {_find_defining_module(path, graph) for path in paths}
        graph[_find_defining_module(parts, graph)] |= imports - {None}
    return graph


def _iter_python_imports(tree, package):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            module = node.module.split(".") if node.module else ()
            yield from ((*base, *module, alias.name) for alias in node.names)


def build_rust_graph(source_directory):
    """Each file is a module. Every path counts, in a `use` or not, except in `#[cfg(test)]` items."""
    tokens = {}
    for path in source_directory.rglob("*.rs"):
        parts = path.relative_to(source_directory).with_suffix("").parts
        module = ("crate", *(parts[:-1] if parts[-1] in ("mod", "lib") else parts))
        code = RUST_COMMENT_OR_LITERAL.sub(" ", path.read_text(encoding="utf-8"))
        tokens[module] = _remove_test_items(RUST_TOKEN.findall(code))

    graph, pending = {}, [("crate",)]
    while pending:
        module = pending.pop()
        children = re.findall(r"\bmod (\w+) ;", " ".join(tokens[module]))
        pending += [(*module, child) for child in children]
        paths = _iter_rust_paths(tokens[module], module, children)
        graph[module] = {_find_defining_module(path, tokens) for path in paths}
    return graph


def _remove_test_items(tokens):
    """Remove each `#[cfg(test)]` item, field or statement."""
    remaining, depth = [], None
    for token in tokens:
        if depth is None and token == "#[cfg(test)]":
            depth = 0
        elif depth is None:
            remaining.append(token)
        else:
            depth += (token in "{([") - (token in "})]")
            if depth < 0 or (depth == 0 and token in ";,}"):
                remaining += [token] * (depth < 0)
                depth = None
    return remaining


def _iter_rust_paths(tokens, module, children):
    """Yield the absolute form of each path that starts in this crate."""
    imported = {child: (*module, child) for child in children}
    scopes, index = [module], 0
    while index < len(tokens):
        token, scope = tokens[index], scopes[-1]
        roots = imported | {"crate": ("crate",), "self": scope, "super": scope[:-1]}
        if token in roots and tokens[index + 1 : index + 2] == ["::"] and tokens[index - 1] != "::":
            is_import = tokens[index - 1] == "use"
            named_paths, index = _parse_path_tree(tokens, index + 2, roots[token])
            yield from (path for _, path in named_paths)
            imported |= dict(named_paths if is_import else ())
            continue
        if token == "{":
            scopes.append((*scope, tokens[index - 1]) if tokens[index - 2] == "mod" else scope)
        elif token == "}":
            scopes.pop()
        index += 1


def _parse_path_tree(tokens, index, prefix):
    """Expand `a::{self, b as c}` at `index`. Return the (local name, path) pairs and the next index."""
    token = tokens[index]
    if token == "{":
        named_paths, index = [], index + 1
        while tokens[index] != "}":
            branch, index = _parse_path_tree(tokens, index, prefix)
            named_paths += branch
            index += tokens[index] == ","
        return named_paths, index + 1
    path = {"self": prefix, "super": prefix[:-1]}.get(token, (*prefix, token))
    if tokens[index + 1] == "::":
        return _parse_path_tree(tokens, index + 2, path)
    if tokens[index + 1] == "as":
        return [(tokens[index + 2], path)], index + 3
    return [(path[-1], path)], index + 1

#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Checks that each crate's top-level modules form layers: layers.py RULES ROOT...

Each ROOT is the lib.rs or main.rs of a crate. No crate may have a circle of imports. RULES, a TOML
file, can also give a crate's layers from the top down, and words that its code must not contain.
"""

import graphlib
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Imports = dict[str, set[str]]

COMMENT_OR_STRING = re.compile(r'//[^\n]*|"(?:\\.|[^"\\])*"|\'"\'', re.DOTALL)
TOKEN = re.compile(r"\w+|::|\S")


def code(path: Path) -> str:
    """Returns a file without its comments, strings and inline tests."""
    text = COMMENT_OR_STRING.sub("", path.read_text())
    return re.split(r"#\[cfg\(test\)\]\s*mod \w+ \{", text)[0]


def heads(text: str) -> Iterator[str]:
    """Yields the first name of a path, or of each path in a `{...}` list, at the start of `text`."""
    depth, is_first = 0, True
    for match in TOKEN.finditer(text):
        token = match[0]
        if token == "{":
            depth += 1
            continue
        if is_first and token != "}":
            yield token
        depth -= token == "}"
        is_first = token == "," and depth == 1
        if depth == 0:
            return


def imports(root: Path) -> Imports:
    """Maps each top-level module to the others that it names, also through the root's `use`."""
    top = code(root)
    modules = re.findall(r"^(?:pub(?:\(\w+\))? )?mod (\w+);", top, re.MULTILINE)
    homes = {module: module for module in modules}
    for module, names in re.findall(r"\buse (?:crate::|self::)?(\w+)::([^;]*);", top):
        if module in modules:
            homes = dict.fromkeys(re.findall(r"\w+", names), module) | homes
    found: Imports = {}
    for module in modules:
        names = set()
        for path in [
            root.with_name(f"{module}.rs"),
            *(root.parent / module).rglob("*.rs"),
        ]:
            up = "super::" * len(path.relative_to(root.parent).parts)
            text = code(path)
            for start in re.finditer(rf"(?<![\w:])(?:crate::|{up})", text):
                names.update(heads(text[start.end() :]))
        found[module] = {homes[name] for name in names if name in homes} - {module}
    return found


def circles(graph: Imports) -> Iterator[str]:
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield "modules import each other in a circle: " + " -> ".join(
            reversed(error.args[1])
        )


def upward(graph: Imports, layers: list[list[str]]) -> Iterator[str]:
    depth = {module: index for index, layer in enumerate(layers) for module in layer}
    for module in sorted(graph.keys() ^ depth.keys()):
        yield f"`{module}` is not both a module and in a layer"
    for module in sorted(graph.keys() & depth.keys()):
        for used in sorted(graph[module] & depth.keys()):
            if depth[used] <= depth[module]:
                yield f"`{module}` uses `{used}`, which is not in a layer below it"


def forbidden(root: Path, words: list[str]) -> Iterator[str]:
    for path in sorted(root.parent.rglob("*.rs")):
        text = code(path)
        for word in words:
            if match := re.search(word, text):
                yield f"{path} names `{match[0]}`, which belongs to another layer"


def check(root: Path, rules: dict[str, Any]) -> list[str]:
    graph = imports(root)
    problems = [*circles(graph), *forbidden(root, rules.get("forbidden", []))]
    if "layers" in rules:
        problems += upward(graph, rules["layers"])
    return problems


def main() -> int:
    rules = tomllib.loads(Path(sys.argv[1]).read_text())
    roots = sys.argv[2:]
    problems = [
        f"{root}: has rules, but was not checked" for root in rules if root not in roots
    ]
    for root in roots:
        problems += [
            f"{root}: {problem}" for problem in check(Path(root), rules.get(root, {}))
        ]
    for problem in problems:
        print(problem, file=sys.stderr)
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())

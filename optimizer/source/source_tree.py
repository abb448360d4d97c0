"""The files in which the servers' text is written. Each is parsed when it is first needed."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from optimizer.config import Config, ServerConfig
from optimizer.source.file import SourceFile, Unplaceable, fold
from optimizer.source.languages.go import Go
from optimizer.source.languages.python import Python
from optimizer.source.languages.typescript import Script
from optimizer.source.languages.yaml_openapi import Yaml
from optimizer.source.nodes import Definition, Module, Node

READERS: dict[str, Callable[[SourceFile], Module]] = {
    ".py": Python,
    ".go": Go,
    **dict.fromkeys((".ts", ".mts", ".cts", ".tsx", ".js", ".mjs", ".cjs", ".jsx"), Script),
    ".json": Script,
    **dict.fromkeys((".yaml", ".yml"), Yaml),
}
MAX_FILES = 20_000
_NOT_OURS = {"node_modules", "__pycache__", "site-packages", "vendor"}
_COPIES = {"dist", "build", "test", "tests", "__tests__", "testdata", "examples", "docs"}
_MARKS_OF_OUTPUT = {"pyvenv.cfg", "store.sqlite"}


class Sources:
    def __init__(self, config: Config) -> None:
        self._files: dict[Path, SourceFile] = {}
        self._modules: dict[Path, Module | None] = {}
        self._mentions: dict[str, list[Module]] = {}
        self.by_server: dict[str, set[Path]] = {name: set() for name in config.servers}
        self.copies: set[Path] = set()
        """Built files and tests. They count only where nothing else fits as well."""
        self.problems: list[str] = []
        self.entry_points = {(s.python or "").rpartition(":")[2] for s in config.servers.values()}
        for name, server in config.servers.items():
            for root in _roots(server, server.cwd or config.folder):
                try:
                    self._load(name, root)
                except Unplaceable as problem:
                    self.problems.append(str(problem))

    def _load(self, server: str, root: Path) -> None:
        for path in _walk(root):
            try:
                file = SourceFile.read(path)
            except Unplaceable as problem:
                self.problems.append(str(problem))
                continue
            self._files.setdefault(file.path, file)
            self.by_server[server].add(file.path)
            if _COPIES & set(path.relative_to(root).parts[:-1]):
                self.copies.add(file.path)

    @property
    def modules(self) -> list[Module]:
        """Those that have been parsed."""
        return list(filter(None, self._modules.values()))

    def mentioning(self, word: str) -> list[Module]:
        if word not in self._mentions:
            mark = fold(word.encode(errors="replace"))
            files = (file for file in self._files.values() if mark in file.folded)
            self._mentions[word] = list(filter(None, map(self._parsed, files)))
        return self._mentions[word]

    def definitions(self, node: Node) -> list[Definition]:
        """Of the name that it refers to: those in its own file, or else those that others offer."""
        if not (name := node.refers_to):
            return []
        if own := [one for one in node.module.definitions.get(name, ()) if one.node is not node]:
            return own
        kin = (module for module in self.mentioning(name) if type(module) is type(node.module))
        return [one for module in kin for one in module.definitions.get(name, ()) if one.top_level]

    def uses(self, definition: Definition) -> int:
        name, home = definition.name, definition.node.module
        others = self.mentioning(name) if definition.top_level else ()
        importers = (
            module
            for module in others
            if type(module) is type(home) and module is not home
            if all(own.node.refers_to == name for own in module.definitions.get(name, ()))
        )
        return home.uses[name] + sum(module.uses[name] for module in importers)

    def _parsed(self, file: SourceFile) -> Module | None:
        if file.path not in self._modules:
            self._modules[file.path] = parse(file)
        return self._modules[file.path]


def parse(file: SourceFile) -> Module | None:
    with suppress(RecursionError, ValueError):  # A bundle, or a broken escape.
        return READERS.get(file.path.suffix, Script)(file)
    return None


def _roots(server: ServerConfig, folder: Path) -> list[Path]:
    """With no `source`, the files that the server's table names."""
    if given := server.source or server.tools:
        return [given]
    words = server.command or []
    if server.python:
        module = server.python.rpartition(":")[0]
        path = module.replace(".", "/")
        words = [module, f"{path}.py", f"{path}/__init__.py"]
    paths = (folder / word for word in words if Path(word).suffix in READERS)
    return [path for path in paths if path.is_file()]


def _walk(root: Path) -> Iterator[Path]:
    if not root.is_dir():
        yield root
        return
    count = 0
    for folder, inner, names in os.walk(root):
        inner[:] = sorted(name for name in inner if name not in _NOT_OURS and name[0] != ".")
        if _MARKS_OF_OUTPUT & set(names):
            inner.clear()
            continue
        for path in (Path(folder, name) for name in sorted(names)):
            if path.suffix in READERS and not path.is_symlink():
                if (count := count + 1) > MAX_FILES:
                    raise Unplaceable(f"source has over {MAX_FILES:,} files: name a smaller folder")
                yield path

"""A language is one reader and one entry in the registry."""

import re
from functools import partial

from optimizer.source.languages.registry import READERS
from optimizer.source.nodes import Module, Node, PlainText
from tests.support.patching import patched
from tests.support.projects import tool


class Lines(Module):
    """Reads one tool from each line of `name = description`."""

    def __init__(self, file):
        super().__init__(file)
        for line in re.finditer(rb"(\w+) = (.*)", file.data):
            node = self.new_node(line.start())
            text = PlainText(line[2].decode(), partial(self.editor.replace, *line.span(2)))
            self.add_pair(node, "name", self.name_node(line[1].decode()))
            self.add_pair(node, "description", Node(self, line.start(2), text=text))


def test_a_registered_reader_gets_its_files_patched(tmp_path, monkeypatch):
    monkeypatch.setitem(READERS, ".lines", Lines)
    files, tools = {"tools.lines": "ping = Pings. Is fast.\n"}, [tool("ping", "Pings. Is fast.")]
    text, patch = patched(tmp_path, files, tools, keep=["Pings."])
    assert text == "ping = Pings.\n" and not patch.unplaced

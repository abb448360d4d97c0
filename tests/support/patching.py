"""Writes source files, patches them for a candidate, and applies the patch with git."""

import subprocess
import textwrap

from optimizer.config import load_config
from optimizer.source.patch import make_patch
from optimizer.surface.edits import Candidate
from optimizer.surface.stripping import Outline
from optimizer.surface.surface import Surface
from tests.support.projects import tool, write_project

AWKWARD_TEXT = "Say \"a\", 'b', `c`, ${d}, {e} or C:\\new\\"
ORDER = tool("get_order", "Gets an order. Is fast. Pads it.", number="The number.", shop=None)


def source_project(folder, files, **server):
    for name, text in files.items():
        (folder / "src" / name).parent.mkdir(parents=True, exist_ok=True)
        data = text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode()
        (folder / "src" / name).write_bytes(data)
    table = (server or {"command": ["server"]}) | {"source": "src"}
    return load_config(write_project(folder, servers={"main": table}))


def candidate_of(outline, keep=(), add=None):
    kept = [edit for edit in outline.instructions if edit.text in keep]
    assert len({edit.text for edit in kept}) == len(keep)
    added = [outline.addition(text, target, "idea:x") for target, text in (add or {}).items()]
    return Candidate(frozenset([*kept, *added]))


def patched(folder, files, tools=(ORDER,), keep=(), add=None, instructions=""):
    """Returns the first file after `git apply`, and the patch."""
    outline = Outline(Surface(tuple(tools), server_instructions={"main": instructions}))
    patch = make_patch(source_project(folder, files), outline, candidate_of(outline, keep, add))
    if patch.diff:
        subprocess.run(["git", "apply"], input=patch.diff, cwd=folder, check=True)
    data = (folder / "src" / next(iter(files))).read_bytes()
    return data if isinstance(next(iter(files.values())), bytes) else data.decode(), patch


def standard_patch(folder, name, source, **more):
    """Keeps two sentences of three, drops the parameter's text, and describes the other."""
    keep, add = ["Gets an order.", "Pads it."], {"param:get_order.shop": "Which one."}
    text, patch = patched(folder, {name: source, **more}, keep=keep, add=add)
    assert not patch.unplaced and len(patch.placed) == 3
    return text


def dedented(text):
    return textwrap.dedent(text).lstrip("\n")

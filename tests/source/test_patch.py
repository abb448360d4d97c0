"""The patch, on sources in each language. Python's are also run, and asked what they list."""

import asyncio
import json
import shutil
import subprocess
import textwrap

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from optimizer.config import load_config
from optimizer.runtime.project import open_project
from optimizer.source.patch import make_patch
from optimizer.source.string_literals import quoted
from optimizer.surface.edits import Candidate
from optimizer.surface.stripping import Outline
from optimizer.surface.surface import Surface
from tests.support.projects import tool, write_project

NASTY = "Say \"a\", 'b', `c`, ${d}, {e} or C:\\new\\"
ORDER = tool("get_order", "Gets an order. Is fast. Pads it.", number="The number.", shop=None)


def project(folder, files, **server):
    for name, text in files.items():
        (folder / "src" / name).parent.mkdir(parents=True, exist_ok=True)
        data = text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode()
        (folder / "src" / name).write_bytes(data)
    table = (server or {"command": ["server"]}) | {"source": "src"}
    return load_config(write_project(folder, servers={"main": table}))


def choose(outline, keep=(), add=None):
    kept = [edit for edit in outline.instructions if edit.text in keep]
    assert len({edit.text for edit in kept}) == len(keep)
    added = [outline.addition(text, target, "idea:x") for target, text in (add or {}).items()]
    return Candidate(frozenset([*kept, *added]))


def patched(folder, files, tools=(ORDER,), keep=(), add=None, instructions=""):
    """The first file after `git apply`, and the patch."""
    outline = Outline(Surface(tuple(tools), server_instructions={"main": instructions}))
    patch = make_patch(project(folder, files), outline, choose(outline, keep, add))
    if patch.diff:
        subprocess.run(["git", "apply"], input=patch.diff, cwd=folder, check=True)
    data = (folder / "src" / next(iter(files))).read_bytes()
    return data if isinstance(next(iter(files.values())), bytes) else data.decode(), patch


def usual(folder, name, source, **more):
    """Keeps two sentences of three, drops the parameter's text, and describes the other."""
    keep, add = ["Gets an order.", "Pads it."], {"param:get_order.shop": "Which one."}
    text, patch = patched(folder, {name: source, **more}, keep=keep, add=add)
    assert not patch.unplaced and len(patch.placed) == 3
    return text


def expected(text):
    return textwrap.dedent(text).lstrip("\n")


FUNCTIONS = {
    "the SDK's decorator": '''
        from typing import Annotated
        from mcp.server.mcpserver import MCPServer
        from pydantic import BaseModel, Field

        TOOLS = MCPServer("shop", instructions="Be kind. " "Be brief.")

        class RetryingClient(BaseModel):
            """One line."""

            count: int = Field(1, description="How many.", examples=[2])

        @TOOLS.tool(name="get_order")
        def order(number: Annotated[str, Field(description="The number.")], shop: str, line: RetryingClient):
            """Gets an order. Is fast.

            Pads it.

            Args:
                number: Never listed apart.
            """
    ''',
    "Google's style": '''
        def get_order(number: str, shop: str, size: int = 1):
            """Gets an order. Is fast.

            Pads it.

            Args:
                number (str): The number,
                    on two lines.
                size: How many.

            Returns:
                The order.
            """
        TOOLS = [get_order]
    ''',
    "Sphinx's style": '''
        """A shop."""
        def get_order(number: str, shop: str):
            r"""Gets an order. Is fast. Pads it.

            :param number: The number.
            :param shop: The shop.
            :returns: The order.
            """
        TOOLS = [get_order]
    ''',
    "NumPy's style": '''
        from __future__ import annotations
        def get_order(number: str, shop: str):
            """
            Gets an order. Is fast. Pads it.

            Parameters
            ----------
            number : str
                The number.
            shop : str
                The shop.
            """
        TOOLS = [get_order]
    ''',
    "no docstring": """
        def get_order(number: str, shop: str):
            return number
        TOOLS = [get_order]
    """,
}


@pytest.mark.parametrize("add", [True, False])
@pytest.mark.parametrize("style", FUNCTIONS)
def test_patched_python_lists_exactly_the_candidate(tmp_path, style, add):
    config = project(tmp_path, {"shop.py": FUNCTIONS[style]}, python="src/shop.py:TOOLS")

    async def listed():
        async with open_project(config) as opened:
            return opened.outline

    outline = asyncio.run(listed())
    keep = {"Gets an order.", "Pads it.", "Be brief."} & {e.text for e in outline.instructions}
    targets = ["tool:get_order", "param:get_order.shop"] * add
    candidate = choose(outline, keep, dict.fromkeys(targets, NASTY))

    patch = make_patch(config, outline, candidate)
    subprocess.run(["git", "apply"], input=patch.diff, cwd=tmp_path, check=True)

    today = asyncio.run(listed())
    said = today.texts(today.original)
    assert not patch.unplaced
    assert {p: t for p, t in said.items() if p not in patch.generated} == outline.texts(candidate)


def test_python_dicts_constants_and_adjacent_strings_keep_their_form(tmp_path):
    source = """
        ABOUT = (
            "Gets an order. "
            "Is fast. "  # Really.
            'Pads it.'
        )
        NUMBER = "The number."
        tool = Tool(
            name=Names.ORDER,
            description=ABOUT,
            inputSchema={"properties": {
                "number": {"type": "string", "description": NUMBER},
                "shop": {
                    "type": "string"  # Any.
                },
            }},
        )
    """
    names = "class Names(StrEnum):\n    ORDER = 'get_order'\n"
    assert usual(tmp_path, "shop.py", source, **{"names.py": names}) == expected("""
        ABOUT = (
            "Gets an order. "  # Really.
            'Pads it.'
        )
        tool = Tool(
            name=Names.ORDER,
            description=ABOUT,
            inputSchema={"properties": {
                "number": {"type": "string"},
                "shop": {
                    "type": "string",  # Any.
                    "description": "Which one."
                },
            }},
        )
    """)


def test_typescript_with_zod(tmp_path):
    source = """
        const Unused = z.object({ number: z.string().describe("The number.") });
        const Args = z.object({
          number: z
            .string()
            .describe("The number.")
            .optional(),
          shop: Shop,
        });
        server.registerTool("get_order", {
          description: "Gets an order. " +
            "Is fast. " +
            `Pads it.`,
          inputSchema: Args.shape,
        } as const, async (args: Order): Promise<Result> => log("The number."));
    """
    assert usual(tmp_path, "shop.ts", source) == expected("""
        const Unused = z.object({ number: z.string().describe("The number.") });
        const Args = z.object({
          number: z
            .string()
            .optional(),
          shop: Shop.describe("Which one."),
        });
        server.registerTool("get_order", {
          description: "Gets an order. " +
            `Pads it.`,
          inputSchema: Args.shape,
        } as const, async (args: Order): Promise<Result> => log("The number."));
    """)


def test_javascript_with_a_description_by_position_and_a_built_copy(tmp_path):
    source = """
        server.tool('get_order', 'Gets an order. Is fast. Pads it.',
          { number: z.string().describe('The number.'), shop: z.string() }, handler);
    """
    assert usual(tmp_path, "shop.mjs", source, **{"dist/shop.js": source}) == expected("""
        server.tool('get_order', 'Gets an order. Pads it.',
          { number: z.string(), shop: z.string().describe('Which one.') }, handler);
    """)
    assert (tmp_path / "src/dist/shop.js").read_text() == expected(source)


def test_go_with_options(tmp_path):
    source = """
        package main

        const orderTool = "get_order"

        func main() {
        \ttool := mcp.NewTool(orderTool,
        \t\tmcp.WithDescription("Gets an order. "+
        \t\t\t"Is fast. Pads it."),
        \t\tmcp.WithString("number",
        \t\t\tmcp.Required(),
        \t\t\tmcp.Description(`The number.`),
        \t\t),
        \t\tmcp.WithString("shop", mcp.Required()),
        \t)
        \ts.AddTool(tool, handler)
        }
    """
    text = usual(tmp_path, "main.go", source)
    assert text == (
        expected(source)
        .replace("Is fast. ", "")
        .replace("\t\t\tmcp.Description(`The number.`),\n", "")
        .replace("mcp.Required()),", 'mcp.Required(), mcp.Description("Which one.")),')
    )


def test_go_with_struct_tags(tmp_path):
    source = """
        package main

        type Args struct {
        \tNumber string `json:"number" jsonschema:"The number."`
        \tStore  string `json:"shop,omitempty"`
        }

        func Get(ctx context.Context, in Args) (*mcp.CallToolResult, any, error) { return nil }

        func main() {
        \tmcp.AddTool(s, &mcp.Tool{Name: "get_order", Description: `Gets an order. Is fast. Pads it.`}, Get)
        }
    """  # noqa: E501
    assert usual(tmp_path, "main.go", source) == (
        expected(source)
        .replace("Is fast. ", "")
        .replace(' jsonschema:"The number."', "")
        .replace('omitempty"', 'omitempty" jsonschema:"Which one."')
    )


def test_openapi_in_yaml(tmp_path):
    source = """
        paths:
          /orders:
            post:
              operationId: getOrder  # Ours.
              description: >
                Gets an order. Is fast.
                Pads it.

              parameters:
                - description: The number.
                  name: number
                  in: query
              requestBody:
                content:
                  application/json:
                    schema: {$ref: '#/components/schemas/Where'}
        components:
          schemas:
            Where:
              properties:
                shop:
                  type: string
    """
    assert usual(tmp_path, "api.yaml", source) == (
        expected(source)
        .replace("Is fast.\n        ", "")
        .replace("description: The number.\n          ", "")
        + "          description: Which one.\n"
    )


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("flow", [False, True, None])
def test_a_tool_file_becomes_the_stripped_tools(tmp_path, indent, flow):
    inner = {"title": "T", "description": "Inner.", "examples": [1, 2]}
    named = tool("note", "Notes.", title="A parameter.", items="Another.")
    named["inputSchema"]["properties"]["description"] = {"description": "A third."}
    named["inputSchema"]["properties"] |= {"list": {"items": inner, "description": "Outer."}}
    tools = [ORDER | {"title": "Order"}, named]
    outline = Outline(Surface(tuple(tools)))
    add = {"tool:note": NASTY, "param:get_order.shop": "a: b #c"}
    text = (
        json.dumps(tools, indent=indent)
        if flow is None
        else yaml.dump(tools, None, default_flow_style=flow)
    )

    text, patch = patched(
        tmp_path, {"tools.json" if flow is None else "tools.yml": text}, tools, add=add
    )

    assert not patch.unplaced
    read = json.loads(text) if flow is None else yaml.safe_load(text)
    assert read == list(outline.render(choose(outline, add=add)).tools)


@pytest.mark.parametrize("start", [b"\xef\xbb\xbf", b"# coding: latin-1\r\n# caf\xe9\r\n"])
def test_keeps_the_encoding_and_the_line_ends(tmp_path, start):
    source = (
        start + b'@tool\r\ndef ping():\r\n    """Pings.\r\n\r\n    Is fast.\r\n    """\r\n    x = 1'
    )
    tools, add = [tool("ping", "Pings.\n\nIs fast.")], {"tool:ping": "Sum in €."}

    data, _ = patched(tmp_path, {"ping.py": source}, tools, ["Pings."], add)

    euro = "€".encode() if start.startswith(b"\xef") else b"\\u20ac"
    assert data == source.replace(b"\r\n\r\n    Is fast.", b"\r\n    Sum in " + euro + b".")


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ('Tool(name="a", description=f"Same. {more}")', "it is computed at src/t.py:1"),
        ('D = "Same. More."\nTool(name="a", description=D)\nlog(D)', "D, read at src/t.py:2, has"),
        (
            'Tool(name="a", description="Same. More.")\n' * 2,
            "may be at src/t.py:1 or at src/t.py:2",
        ),
        ('Tool(name="a", description="Edited.")', "other text is written at src/t.py:1"),
        ('UNUSED = "Same. More."', "it is computed, or not in the source"),
    ],
)
def test_what_is_not_certain_is_left_for_a_person(tmp_path, source, why):
    text, patch = patched(tmp_path, {"t.py": source}, [tool("a", "Same. More.")], ["Same."])
    assert text == source and not patch.placed
    assert why in patch.unplaced[0].reason and patch.unplaced[0].after == "Same."


def test_a_shared_constant_is_changed_only_while_its_tools_agree(tmp_path):
    source = 'D = "Same. More."\nTool(name="a", description=D)\nTool(name="b", description=D)\n'
    tools = [tool(name, "Same. More.") for name in "ab"]

    text, patch = patched(tmp_path, {"t.py": source}, tools, ["Same."], {"tool:a": "Own."})
    assert text == source and len(patch.unplaced) == 2
    assert "shared by places that now differ (tool:a and tool:b)" in patch.unplaced[0].reason

    text, patch = patched(tmp_path, {"t.py": source}, tools, ["Same."])
    assert text == source.replace(" More.", "") and not patch.unplaced


def test_a_schema_that_two_tools_share_gets_no_text_meant_for_one(tmp_path):
    source = "const S = z.object({ id: z.string() });\n"
    source += "".join(
        f'add({{ name: "{n}", description: "{n}", inputSchema: S }});\n' for n in "ab"
    )
    tools = [tool(name, name, id=None) for name in "ab"]

    text, patch = patched(tmp_path, {"t.js": source}, tools, add={"param:a.id": "Own."})

    assert text == source and "now differ" in patch.unplaced[0].reason


DECLARED = (
    '@mcp.tool()\ndef get_order(number: str = make("n"), shop: str = ""):\n    """Gets it."""\n'
)
CLIENT = 'class Client:\n    def get_order(self, number: str, shop: str):\n        """Gets it."""\n'
GO = 'package main\nfunc main() {{\n\tn := "The number."\n\tmcp.NewTool("get_order", mcp.WithDescription("Gets it."), {})\n}}\n'  # noqa: E501
ZOD = 'const id = z.string().describe("An id.");\nserver.tool("get_order", "Gets it.", {}, run);'
SERVER, SHOP = {"server": "Hi."}, {"param:get_order.shop": "Which."}


@pytest.mark.parametrize(
    ("name", "source", "add"),
    [
        (
            "t.py",
            DECLARED + 'class Invoice:\n    number: str = Field(description="The number.")',
            {},
        ),
        ("t.py", DECLARED + "uvicorn.Server(config)", SERVER),
        ("t.py", "class Field: ...\n" + DECLARED, SHOP),
        ("t.py", "try:\n    from sqlmodel import Field\nfinally:\n    pass\n" + DECLARED, SHOP),
        ("t.py", CLIENT + "Client().get_order(1, 2)", SHOP),
        ("t.py", 'A = B = "The number."\n' + DECLARED.replace('make("n")', "F(description=A)"), {}),
        ("t.js", ZOD.format('{ number: id.describe("The number."), x: z.any() }'), {}),
        ("t.js", "new WebSocket.Server({ port: 8080 });", SERVER),
        ("t.js", 'import "zod/mini";' + ZOD.format("{ shop: z.string() }"), SHOP),
        ("t.go", GO.format('mcp.WithString("number", mcp.Description(n))'), {}),
        ("t.go", GO.format('mcp.WithString("shop", options...)'), SHOP),
        ("t.go", 'package a\ntype GetOrder struct { A int `jsonschema:"C:\\users\\me"` }\n', {}),
    ],
)
def test_code_that_only_looks_right_is_not_touched(tmp_path, name, source, add):
    tools = [tool("get_order", "Gets it.", number="The number.", shop=None)]
    text, patch = patched(tmp_path, {name: source}, tools, ["Gets it."], add)
    assert text == source and not patch.placed and len(patch.unplaced) == 1 + len(add)


@pytest.mark.parametrize(
    ("name", "source", "old", "new"),
    [
        (
            "t.py",
            'class T(BaseTool):\n    name: str = "a"\n    description: str = "Same. More."\n',
            " More.",
            "",
        ),
        ("t.ts", "class T { name = 'a'; description = ` Same. More. `.trim(); }", " More.", ""),
        ("t.yaml", "- name: a\n  description: |-  # Note.\n    Same. More.\n", " More.", ""),
        ("t.py", 'from mcp.server import Server\nServer("s")', '"s"', '"s", instructions="Hi."'),
        (
            "t.ts",
            'new McpServer({ name: "s" }, { capabilities: {} })',
            "{} ",
            '{}, instructions: "Hi." ',
        ),
        (
            "t.go",
            "package a\nvar s = mcp.NewServer(about, nil)\n",
            "nil",
            '&mcp.ServerOptions{Instructions: "Hi."}',
        ),
    ],
)
def test_classes_and_servers(tmp_path, name, source, old, new):
    text, _ = patched(tmp_path, {name: source}, [tool("a", "Same. More.")], ["Same."], SERVER)
    assert text == source.replace(old, new)


TEXTS = st.text(st.sampled_from("\"'`\\${}\n\r\t\0 a#:-é\u2028😀"), min_size=1)


@settings(max_examples=200)
@given(TEXTS)
def test_any_text_stays_text_in_python_and_json(text):
    assert all(eval(quoted(text, quote)) == text for quote in ("'", '"', "'''", '"""'))
    assert json.loads(quoted(text)) == yaml.safe_load(quoted(text)) == text


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_any_text_stays_text_in_javascript():
    texts = [NASTY, "\\${a}", "\\`", "a\r\n\0\u2028😀", "$\\{", "</script>"]
    literals = ", ".join(quoted(text, quote) for text in texts for quote in "'\"`")
    said = subprocess.check_output(["node", "-p", f"JSON.stringify([{literals}])"])
    assert json.loads(said) == [text for text in texts for _ in range(3)]

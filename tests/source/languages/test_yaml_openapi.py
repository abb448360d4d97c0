"""Patches of OpenAPI documents, and of tool files in YAML or JSON."""

import json

import pytest
import yaml

from optimizer.surface.stripping import Outline
from optimizer.surface.surface import Surface
from tests.support.patching import (
    AWKWARD_TEXT,
    ORDER,
    candidate_of,
    dedented,
    patched,
    standard_patch,
)
from tests.support.projects import tool


def test_an_operation_is_patched_with_its_parameters_and_referenced_schemas(tmp_path):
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
    assert standard_patch(tmp_path, "api.yaml", source) == (
        dedented(source)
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
    add = {"tool:note": AWKWARD_TEXT, "param:get_order.shop": "a: b #c"}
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
    assert read == list(outline.render(candidate_of(outline, add=add)).tools)

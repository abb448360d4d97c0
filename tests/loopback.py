"""A model server on loopback that speaks the three wire APIs. A `brain` decides what it says."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROVIDERS = ("openai", "openai-chat", "anthropic")


@dataclass
class Seen:
    """A request, the same whichever API it came through."""

    model: str
    system: str
    question: str
    tools: list  # Of {"name", "description", "parameters"}.
    results: list  # The texts of all tool results so far.
    body: dict
    key: str = ""

    @property
    def told(self):
        return self.system + json.dumps(self.tools, ensure_ascii=False)


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)  # Of (name, arguments).
    cached: int = 0
    cut: bool = False  # It ran out of output tokens.


@dataclass
class Fail:
    status: int
    message: str = "failed"


@dataclass
class Raw:
    """A reply of status 200, as it is."""

    body: object


class LoopbackModel(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, brain):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.brain = brain
        self.requests = []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def url(self, provider):
        return f"http://127.0.0.1:{self.server_port}" + ("" if provider == "anthropic" else "/v1")

    def table(self, provider="openai-chat", name="simulated"):
        """The config's lines for this model."""
        return {"model": f"{provider}:{name}", "base_url": self.url(provider)}

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that was killed is no fault of the server's."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if (api := _APIS.get(self.path.partition("?")[0])) is None:
            self.send_error(404)
            return
        read, write = api
        seen = read(body)
        seen.key = self.headers["X-Api-Key"] or self.headers["Authorization"].split()[-1]
        self.server.requests.append(seen)
        said = _refusal(seen) or self.server.brain(seen)
        if isinstance(said, Fail):
            status, reply = said.status, {"error": {"type": "error", "message": said.message}}
        elif isinstance(said, Raw):
            status, reply = 200, said.body
        else:
            sizes = [seen.told, seen.question, *seen.results]
            tokens_in = sum(map(len, sizes)) // 4 + 20 * len(seen.results)
            tokens_out = 1 + len(said.text + json.dumps(said.calls)) // 4
            ids = [f"call_{len(seen.results) + n}" for n in range(len(said.calls))]
            status, reply = 200, write(said, ids, tokens_in, tokens_out) | {"model": seen.model}
        data = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def _refusal(seen):
    """What the providers are known to refuse."""
    for tool in seen.tools:
        schema = tool["parameters"]
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool["name"]):
            return Fail(400, f"invalid tool name {tool['name']}")
        if schema.get("type") != "object" or "properties" not in schema:
            return Fail(400, "a schema must be an object with properties")
        if {"anyOf", "oneOf", "allOf"} & schema.keys():
            return Fail(400, "a schema takes no anyOf, oneOf or allOf at its root")
    return None


def _tool(fields, schema_key="parameters"):
    described = {"description": fields["description"]} if "description" in fields else {}
    return {"name": fields["name"], **described, "parameters": fields[schema_key]}


def _read_chat(body):
    def texts(role):
        return [message["content"] for message in body["messages"] if message["role"] == role]

    tools = [_tool(tool["function"]) for tool in body.get("tools", ())]
    return Seen(
        body["model"], "".join(texts("system")), texts("user")[0], tools, texts("tool"), body
    )


def _write_chat(said, ids, tokens_in, tokens_out):
    message = {"role": "assistant", "content": said.text or None}
    if said.calls:
        message["tool_calls"] = [
            {"id": i, "type": "function", "function": {"name": name, "arguments": _json(arguments)}}
            for i, (name, arguments) in zip(ids, said.calls, strict=True)
        ]
    finish = "length" if said.cut else "tool_calls" if said.calls else "stop"
    return {
        "id": "chat",
        "object": "chat.completion",
        "created": 0,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": tokens_in,
            "completion_tokens": tokens_out,
            "total_tokens": tokens_in + tokens_out,
            "prompt_tokens_details": {"cached_tokens": said.cached},
        },
    }


def _read_responses(body):
    items = body["input"]
    results = [item["output"] for item in items if item.get("type") == "function_call_output"]
    tools = [_tool(tool) for tool in body.get("tools", ())]
    return Seen(
        body["model"], body.get("instructions", ""), items[0]["content"], tools, results, body
    )


def _write_responses(said, ids, tokens_in, tokens_out):
    output = [{"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "sealed"}]
    if said.text:
        content = [{"type": "output_text", "text": said.text, "annotations": []}]
        output += [{"type": "message", "id": "msg", "role": "assistant", "content": content}]
    output += [
        {"type": "function_call", "call_id": i, "name": name, "arguments": _json(arguments)}
        for i, (name, arguments) in zip(ids, said.calls, strict=True)
    ]
    return {
        "id": "resp",
        "object": "response",
        "status": "incomplete" if said.cut else "completed",
        "output": output,
        "usage": {
            "input_tokens": tokens_in,
            "output_tokens": tokens_out,
            "total_tokens": tokens_in + tokens_out,
            "input_tokens_details": {"cached_tokens": said.cached},
        },
    }


def _read_messages(body):
    first, *later = body["messages"]
    blocks = [block for message in later for block in message["content"]]
    results = [block["content"] for block in blocks if block["type"] == "tool_result"]
    system = "".join(block["text"] for block in body.get("system", ()))
    tools = [_tool(tool, "input_schema") for tool in body.get("tools", ())]
    return Seen(body["model"], system, first["content"], tools, results, body)


def _write_messages(said, ids, tokens_in, tokens_out):
    content = [{"type": "thinking", "thinking": "", "signature": "sealed"}]
    content += [{"type": "text", "text": said.text}] if said.text else []
    content += [
        {"type": "tool_use", "id": i, "name": name, "input": arguments}
        for i, (name, arguments) in zip(ids, said.calls, strict=True)
    ]
    return {
        "id": "msg",
        "type": "message",
        "role": "assistant",
        "content": content,
        "stop_reason": "max_tokens" if said.cut else "tool_use" if said.calls else "end_turn",
        "usage": {
            "input_tokens": tokens_in - said.cached,
            "output_tokens": tokens_out,
            "cache_read_input_tokens": said.cached,
        },
    }


def _json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


_APIS = {
    "/v1/chat/completions": (_read_chat, _write_chat),
    "/v1/responses": (_read_responses, _write_responses),
    "/v1/messages": (_read_messages, _write_messages),
}

"""A model server on loopback that speaks the three wire APIs. A `brain` decides what it says."""

import json
import re
import threading
import time
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.wire_apis import APIS

PROVIDERS = ("openai", "openai-chat", "anthropic")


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
    retry_after: str | None = None


@dataclass
class Drop:
    """The connection is closed with no reply, after so many seconds."""

    seconds: float = 0


@dataclass
class Raw:
    """A reply of status 200, as it is. A list is a stream's events."""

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
        if (api := APIS.get(self.path.partition("?")[0])) is None:
            self.send_error(404)
            return
        read, write, stream = api
        seen = read(body)
        seen.key = self.headers["X-Api-Key"] or self.headers["Authorization"].split()[-1]
        self.server.requests.append(seen)
        said = _refusal(seen) or self.server.brain(seen)
        if isinstance(said, Drop):
            time.sleep(said.seconds)
            self.close_connection = True
            return
        if isinstance(said, Fail):
            status, reply = said.status, {"error": {"type": "error", "message": said.message}}
        elif isinstance(said, Raw):
            status, reply = 200, said.body
        else:
            sizes = [seen.told, seen.question, *seen.results]
            tokens_in = sum(map(len, sizes)) // 4 + 20 * len(seen.results)
            tokens_out = 1 + len(said.text + json.dumps(said.calls)) // 4
            ids = [f"call_{len(seen.results) + n}" for n in range(len(said.calls))]
            said = replace(said, calls=[(seen.names.get(n, n), given) for n, given in said.calls])
            status, reply = 200, write(said, ids, tokens_in, tokens_out) | {"model": seen.model}
        data, kind = json.dumps(reply).encode(), "application/json"
        if status == 200 and body.get("stream"):
            events = reply if isinstance(reply, list) else stream(reply)
            text = "".join(f"event: {e.get('type')}\ndata: {json.dumps(e)}\n\n" for e in events)
            data, kind = text.encode(), "text/event-stream"
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data)))
        wait = getattr(said, "retry_after", None)
        self.send_header(*(("Retry-After", wait) if wait else ("retry-after-ms", "1")))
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

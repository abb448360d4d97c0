"""Refuses requests from other sites, as the app can spend money and write to the source."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from optimizer.report.html import POLICY

MAX_REQUEST_BYTES = 1_000_000
_LOOPBACK = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def guarded(app: ASGIApp) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (_refusal(Headers(scope=scope)) or app)(scope, receive, with_headers)

    return guard


def _refusal(headers: Headers) -> PlainTextResponse | None:
    """Any port will do in `Host`, so that a tunnel works. A rebound DNS name will not."""
    host, own = headers.get("host", ""), ("same-origin", "none")
    name, _, port = host.partition(":")
    if name not in _LOOPBACK or not (port.isdigit() or host == name):
        return PlainTextResponse("Open this app as 127.0.0.1 or localhost.", 403)
    origin = f"http://{host}"
    if headers.get("sec-fetch-site", "none") not in own or headers.get("origin", origin) != origin:
        return PlainTextResponse("Another site sent this. Type the address yourself.", 403)
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
        return PlainTextResponse(f"Send a form of at most {MAX_REQUEST_BYTES:,} bytes.", 413)
    return None

"""`local:` models, run in this process by llama.cpp. They need no key and no server."""

import asyncio
import json
import os
import re
import secrets
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import xllamacpp

from optimizer.errors import Outage, one_line
from optimizer.models.faults import Role
from optimizer.models.protocol import OUT_OF_CONTEXT, CallRequest, Reply, Request, parse_arguments
from optimizer.models.weights import Weights
from optimizer.templates import Prompts
from optimizer.trace import Usage

CONTEXT_TOKENS = 8192
MAX_OUTPUT_TOKENS = 512  # Unless the config says otherwise: a small model may never stop.
MAX_THREADS = 8
_OPENING = "<tool_call>"
_BLOCK = re.compile(r"<tool_call>\s*(.*?)\s*(?:</tool_call>|$)", re.S)


class LocalModel:
    """Tools are listed in the system prompt, since small models' chat templates know none."""

    def __init__(self, role: Role, prompts: Prompts, say: Callable[[str], None]) -> None:
        self._role = role
        self._prompts = prompts
        self._server = self._load(Weights(role).fetch(say))
        # One request at a time: it takes all cores, and the next may reuse its prompt.
        self._thread = ThreadPoolExecutor(1)

    async def reply(self, request: Request) -> Reply:
        body = self._body(request)
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._complete, body)

    async def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._server = None

    def _body(self, request: Request) -> dict[str, Any]:
        settings = self._role.settings
        tools = json.dumps(
            [function.fields() for function in request.functions], ensure_ascii=False
        )
        system = self._prompts.render(
            "local", system=request.system, tools=request.functions and tools
        )
        messages = ([("system", system)] if system else []) + [
            (m["role"], m["content"]) for m in request.opening()
        ]
        for step in request.steps:
            results = (f"<tool_response>{call.result}</tool_response>" for call in step.outcomes)
            messages += [("assistant", step.reply.raw), ("user", "\n".join(results))]
        limited = "max_output_tokens" in settings.model_fields_set
        return {
            "messages": [{"role": role, "content": content} for role, content in messages],
            "temperature": settings.temperature or 0,
            "max_tokens": settings.max_output_tokens if limited else MAX_OUTPUT_TOKENS,
        }

    def _complete(self, body: dict[str, Any]) -> Reply:
        started = time.perf_counter()
        completion = self._server.handle_chat_completions(body)
        if error := completion.get("error"):
            if error.get("type") == "exceed_context_size_error":
                return OUT_OF_CONTEXT
            raise Outage(f"{self._role.settings.model}: {one_line(error.get('message'))}")
        choice, usage = completion["choices"][0], completion["usage"]
        written = choice["message"]["content"] or ""
        return Reply(
            text=written.partition(_OPENING)[0].strip(),
            calls=read_calls(written),
            usage=Usage(usage["prompt_tokens"], usage["completion_tokens"]),
            cut="out_of_output" if choice["finish_reason"] == "length" else None,
            raw=written,
            seconds=time.perf_counter() - started,
        )

    def _load(self, file: Path) -> Any:
        parameters = xllamacpp.CommonParams()
        parameters.model.path = str(file)
        parameters.n_ctx = CONTEXT_TOKENS
        parameters.verbosity = -1
        parameters.warmup = parameters.ui = False
        parameters.cpuparams.n_threads = parameters.cpuparams_batch.n_threads = _threads()
        # Tool calls repeat each other, so a guess at the next tokens is mostly right. The model
        # checks a whole guess in one pass.
        speculative = parameters.speculative
        speculative.types = [xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_MOD]
        speculative.ngram_mod.n_match, speculative.ngram_mod.n_max = 8, 7
        speculative.ngram_mod.n_min = 0
        # The library also listens on a loopback port. Nobody is given the key to it.
        parameters.api_keys = [secrets.token_hex()]
        try:
            return xllamacpp.Server(parameters)
        except RuntimeError as error:
            raise self._role.error(
                f"llama.cpp cannot load {file} ({one_line(error, 120)}). "
                "Check that it is a whole GGUF file."
            ) from None


def _threads() -> int:
    """The cores that this process may use. With more threads than that, llama.cpp crawls."""
    usable = os.sched_getaffinity(0) if sys.platform == "linux" else range(os.cpu_count() or 1)
    return min(len(usable), MAX_THREADS)


def read_calls(written: str) -> tuple[CallRequest, ...]:
    """The calls in a reply. One that cannot be read goes back to the model as a faulty call."""
    entries = [entry for block in _BLOCK.findall(written) for entry in _entries(block)]
    return tuple(_call(str(number), entry) for number, entry in enumerate(entries))


def _entries(block: str) -> list[Any]:
    """A list of calls, or calls one after another. A small model's stray ending is ignored."""
    entries: list[Any] = []
    while block.startswith(("{", "[")):
        try:
            value, end = json.JSONDecoder().raw_decode(block)
        except (ValueError, RecursionError):
            return [*entries, None]
        entries += value if isinstance(value, list) else [value]
        block = block[end:].lstrip(", \n")
        if not block.startswith(("{", "[")):
            return entries
    return [None]


def _call(call_id: str, entry: Any) -> CallRequest:
    if not isinstance(entry, dict) or not isinstance(entry.get("name"), str):
        return CallRequest(call_id, "", None)
    arguments = entry.get("arguments", entry.get("parameters"))  # The second is Llama's habit.
    return CallRequest(call_id, entry["name"], parse_arguments(arguments))

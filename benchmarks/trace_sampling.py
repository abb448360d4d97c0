"""Samples a gigabyte of generated logs in each of several layouts, and measures time and memory."""

import json
import random
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from optimizer.conversations.sampling import sample_steps

LIMIT = 300
_SYLLABLES = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
_WORDS = [a + b + c for a in _SYLLABLES for b in _SYLLABLES for c in ("", "n")]
_TOOLS = [f"get_{word}" for word in _WORDS[:40]]
_RARITY = [1 / rank for rank in range(1, len(_TOOLS) + 1)]


def conversations(is_small: bool = False) -> Iterator[dict[str, Any]]:
    """No two are alike. Each has about 12 kB and 14 replies, and tau-bench's 18 kB and 12.

    A small one has about 1 kB: a question, a call and an answer.
    """
    draw = random.Random(0)
    text = draw.choices(_WORDS, k=10**6)

    def words(count: int) -> str:
        start = draw.randrange(len(text) - count)
        return " ".join(text[start : start + count])

    system = {"role": "system", "content": words(10 if is_small else 1000)}
    while True:
        messages: list[dict[str, Any]] = [system]
        for _ in range(1 if is_small else draw.randint(4, 10)):
            order = f"A{draw.randrange(10**6)}"
            arguments = {"order": order} | {k: words(2) for k in "abc" if draw.random() < 0.2}
            [name] = draw.choices(_TOOLS, _RARITY)
            function = {"name": name, "arguments": json.dumps(arguments)}
            messages += [
                {"role": "user", "content": f"{words(20)} {order}"},
                {"role": "assistant", "tool_calls": [{"id": "call", "function": function}]},
                {"role": "tool", "tool_call_id": "call", "content": words(60)},
                {"role": "assistant", "content": words(40)},
            ]
        yield {"reward": float(draw.random() < 0.9), "messages": messages}


def requests() -> Iterator[dict[str, Any]]:
    for conversation in conversations():
        messages = conversation["messages"]
        for n in range(2, len(messages), 2):
            response = {"choices": [{"message": messages[n]}]}
            yield {"request": {"messages": messages[:n]}, "response": response}


def observations() -> Iterator[dict[str, Any]]:
    """As Langfuse exports them to blob storage: one for each request of a small conversation."""
    numbers = count()
    for trace, conversation in enumerate(conversations(is_small=True)):
        messages = conversation["messages"]
        for n in range(2, len(messages), 2):
            yield {
                "id": f"{next(numbers):016x}",
                "trace_id": f"{trace:032x}",
                "type": "GENERATION",
                "name": "OpenAI-generation",
                "start_time": "2026-01-01T00:00:00.000Z",
                "level": "DEFAULT",
                "input": json.dumps({"messages": messages[:n]}),
                "output": json.dumps(messages[n]),
            }


LAYOUTS = {
    "JSONL, a conversation a line": (conversations, "", "\n", "\n"),
    "One JSON array on one line": (conversations, "[", ", ", "]"),
    "JSONL, a request a line, no ids": (requests, "", "\n", "\n"),
    "JSONL, conversations of 1 kB": (partial(conversations, is_small=True), "", "\n", "\n"),
    "Langfuse's observations of 1 kB": (observations, "", "\n", "\n"),
}


def _write(path: Path, layout: str, size: int) -> None:
    records, before, between, after = LAYOUTS[layout]
    with path.open("w") as file:
        for record in records():
            size -= file.write(before + json.dumps(record))
            before = between
            if size <= 0:
                break
        file.write(after)


def _measure(path: Path) -> str:
    started, used = time.monotonic(), time.process_time()
    sample = sample_steps(path, LIMIT, seed=0)
    cpu, wall = time.process_time() - used, time.monotonic() - started
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
    counts = f"{sample.conversations:,} | {sample.steps_read:,} | {len(sample.steps)}"
    return f"{counts} | {cpu:.0f} s | {wall:.0f} s | {peak:.0f} MB"


def report(size: int = 10**9) -> None:
    print("| Layout | Conversations | Steps | Sampled | CPU time | Wall time | Peak memory |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for layout in LAYOUTS:
        # A new process for each, so that its peak memory is its own.
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, get_context("spawn")) as pool,
        ):
            path = Path(folder, "logs.json")
            _write(path, layout, size)
            print(f"| {layout} | {pool.submit(_measure, path).result()} |", flush=True)

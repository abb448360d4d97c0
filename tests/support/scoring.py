"""Scoring a made-up trace against a made-up case."""

import asyncio

from optimizer.evals.cases import Case
from optimizer.evals.scorers.registry import Scorers
from optimizer.trace import Trace, Turn, Usage


def case(**fields):
    return Case(id="1", question="Where is the café?", **fields)


def score(one, reply="", calls=(), ending="answered", **scorers):
    trace = Trace((Turn("", tuple(calls), Usage()), Turn(reply, (), Usage())), ending)
    return asyncio.run(Scorers(**scorers).score(one, trace))


def expecting(*calls, **fields):
    return case(calls=[{"tool": name, "arguments": given} for name, given in calls], **fields)

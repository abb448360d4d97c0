"""Finds how much of a surface's text a patch could change, before anything is spent on it."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Future
from threading import Thread

from optimizer.config import Config
from optimizer.errors import one_line
from optimizer.report.patchable import Gap, Patchable
from optimizer.source.patch import Patch, make_patch
from optimizer.surface.edits import Candidate, Place
from optimizer.surface.held_text import is_sent
from optimizer.surface.stripping import Outline
from optimizer.surface.surface import estimate_tokens

MAX_SECONDS = 10.0  # It is only advice, and a huge source folder would hold up the run.


def patchable(config: Config, outline: Outline) -> Patchable:
    """Tries the patch of the fully stripped surface. It writes nothing, and never raises."""
    made: Future[Patch] = Future()

    def make() -> None:
        try:
            made.set_result(make_patch(config, outline, Candidate()))
        except Exception as error:
            made.set_exception(error)

    Thread(target=make, daemon=True).start()  # A pool's thread would hold up the exit.
    try:
        patch = made.result(MAX_SECONDS)
    except TimeoutError:
        slow = f"reading the source took over {MAX_SECONDS:g} s. Set source to a smaller folder"
        return Patchable(problem=slow)
    except Exception as error:
        return Patchable(problem=one_line(error))
    texts = {at: text for at, text in outline.texts(outline.original).items() if is_sent(at)}

    def tokens(places: Iterable[Place]) -> int:
        return sum(estimate_tokens(texts[place]) for place in places)

    placed, by_reason = [at for at in patch.placed if texts.get(at)], defaultdict(list)
    for one in patch.unplaced:
        if texts.get(one.place):
            # What follows is advice for a finished run.
            by_reason[one.reason.partition(". Add source")[0]].append(one.place)
    gaps = [
        Gap(reason=reason, texts=len(own), tokens=tokens(own), targets=[at.target for at in own])
        for reason, own in by_reason.items()
    ]
    return Patchable(
        texts=len(placed) + sum(gap.texts for gap in gaps),
        tokens=tokens(placed) + sum(gap.tokens for gap in gaps),
        placed_texts=len(placed),
        placed_tokens=tokens(placed),
        generated_tokens=tokens(at for at in patch.generated if at in texts),
        unplaced=sorted(gaps, key=lambda gap: -gap.tokens),
        fix=_fix(config) if gaps else None,
    )


def _fix(config: Config) -> str:
    if not config.servers:
        return "The tools come from the traces, so a run's changes to them are made by hand."
    proxy = ", or shipped with 'stripback serve'" * config.has_servers
    rest = f"can be changed by hand{proxy}."
    for name, server in config.servers.items():
        if not (server.source or server.tools):
            where = f'Set source = "src" in [servers.{name}], to the folder of its code.'
            return f"{where} What then remains {rest}"
    return f"Check that source covers all of the server's code. What remains {rest}"

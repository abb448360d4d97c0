"""Step 5: the edits to try for a cluster, in one ranking."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from optimizer.evals.cases import Case
from optimizer.ideas.idea import Idea, edits_in
from optimizer.ideas.settings import Setting, fill, starting_points
from optimizer.rollouts.tasks import side_by_side
from optimizer.search.clusters import Cluster
from optimizer.search.leaks import Leaks
from optimizer.search.proposer import Proposer
from optimizer.search.state import Search
from optimizer.search.words import Index
from optimizer.shaping.kinds import action_of, as_edit, read_action
from optimizer.shaping.values import parse
from optimizer.surface.edits import CHANNELS, ORIGINAL, Edit
from optimizer.surface.outline import Outline

LEADING_IDEAS = 6  # Ahead of the original text. Each one more lengthens the search a little.
MAX_IDEAS = 60  # For a case that only an idea can mend.
WORDED_IDEAS = 3  # For each cluster, as each costs a request to the proposer.
_WORDS_A_TOKEN, _FEWEST_WORDS = 0.7, 3
_NEAR = ("unconfirmed", "obsolete")

# Added to the text's similarity, which runs from 0 to 1.
_ON_PARAMETER, _ON_TOOL, _ON_TOOL_IN_TRACE, _ON_ALL_TOOLS = 0.5, 0.3, 0.15, 0.1


class Ranking:
    def __init__(
        self,
        search: Search,
        outline: Outline,
        instructions: Sequence[Edit],
        ideas: Sequence[Idea],
        proposer: Proposer | None,
        read_only: Collection[str] = (),
    ) -> None:
        self._search = search
        self._outline = outline
        self._instructions = instructions = list(filter(_is_shown, instructions))
        self._read_only = read_only
        self._with_edits = [idea for idea in ideas if idea.front.edit]
        self._ideas = [
            idea
            for idea in ideas
            if idea.front.instruction or (proposer and idea.text and not idea.front.edit)
        ]
        self._proposer = proposer
        self._siblings: dict[Edit, set[Edit]] = {}
        self._index = Index([*(e.text for e in instructions), *(i.text for i in self._ideas)])
        self.guard([standing.case for standing in search.standings.values()])

    def guard(self, cases: Sequence[Case]) -> None:
        """From now on, refuse proposals that give these cases away."""
        surface = self._outline.surface
        said = [*(edit.text for edit in self._outline.instructions), json.dumps(surface.tools)]
        self._leaks = Leaks(cases, "\n".join(said))

    async def for_cluster(self, cluster: Cluster) -> list[Edit]:
        ideas = await self.ideas_for(cluster)
        if cluster.lead.kind == "unsolved":
            return ideas
        scores = self._index.similarities(cluster.text)
        relevance = {e: scores[i] + _nearness(e, cluster) for i, e in enumerate(self._instructions)}
        # What seemed to mend another case, but not beyond doubt, may be confirmed on this one.
        near = {e for r in self._search.refusals if r.ground in _NEAR for e in r.edits}
        ranked = sorted(relevance, key=lambda edit: (edit not in near, -relevance[edit]))
        originals = self._allowed(ranked)
        if cluster.lead.standing.searches:
            # A harmful idea at the front can hide every fix behind it, so now they go last.
            return originals + ideas
        return ideas[: LEADING_IDEAS + sum(bool(edit.action) for edit in ideas)] + originals

    async def ideas_for(self, cluster: Cluster) -> list[Edit]:
        scores = self._index.similarities(cluster.text)[len(self._instructions) :]
        relevance = {
            idea: score + _ON_TOOL * any(tool in cluster.tools for tool in idea.front.tools)
            for idea, score in zip(self._ideas, scores, strict=True)
        }
        ideas = sorted(relevance, key=lambda idea: -relevance[idea])[:MAX_IDEAS]
        if self._proposer:
            ideas = await self._proposer.match(cluster, ideas, WORDED_IDEAS)
        written = {idea: self._as_written(idea, cluster) for idea in ideas}
        to_word = [idea for idea in ideas if not written[idea]][:WORDED_IDEAS]
        drafts = await side_by_side(self._drafts(idea, cluster) for idea in to_word)
        written |= zip(to_word, drafts, strict=True)
        # Where the first wording may be the only one that is ever tried, the others follow it.
        last_try = cluster.lead.kind == "unsolved" or cluster.lead.standing.searches
        others = [edit for edits in drafts for edit in edits[1:] if last_try]
        return self.not_text(cluster) + [edits[0] for edits in written.values() if edits] + others

    def not_text(self, cluster: Cluster | None = None) -> list[Edit]:
        """The edits that ideas declare, or those that could change this cluster's traces."""
        edits = [
            edit
            for idea in self._with_edits
            for edit in self._without_leaks(edits_in(idea, self._outline.tools), idea.text)
            if cluster is None or _could_matter(edit, cluster)
        ]
        return sorted(self._allowed(edits), key=lambda edit: CHANNELS.index(edit.channel))

    async def shorter(
        self, edits: Sequence[Edit], questions: Sequence[str], room: int
    ) -> list[Edit]:
        """The proposer's wordings of kept edits, in at most `room` tokens."""
        targets = edits[0].targets
        if any(edit.targets != targets for edit in edits):
            targets = list(dict.fromkeys(place.owner for edit in edits for place in edit.places))
        words = int(_WORDS_A_TOKEN * room / len(targets))
        # A setting is the study's to tune, which it could not do in other words.
        if not self._proposer or words < _FEWEST_WORDS or any(edit.settings for edit in edits):
            return []
        origin = next((edit.origin for edit in edits if edit.origin != ORIGINAL), ORIGINAL)
        sources = [edit.text for edit in edits]
        texts = await self._proposer.shorten(edits, questions, words)
        made = [self._outline.rewording(text, targets, origin, sources) for text in texts]
        short = self._allowed([edit for edit in made if edit.tokens <= room])
        return self._without_leaks(short, "\n".join(sources))

    def wordings(self, edit: Edit) -> list[Edit]:
        """The other drafts of the same idea, the shortest first."""
        others = self._siblings.get(edit, set()) - {edit}
        return sorted(self._allowed([*others]), key=lambda other: (other.tokens, other.id))

    def settings(self, edit: Edit) -> Mapping[str, Setting]:
        idea = self._idea_of(edit) if edit.settings else None
        return idea.front.settings if idea else {}

    def with_settings(self, edit: Edit, values: Mapping[str, str]) -> Edit | None:
        """None if the text would then give a case away, or is not allowed."""
        if not (idea := self._idea_of(edit)):
            return None
        if edit.action:
            [filled] = edits_in(idea, [str(edit.places[0].tool)], values)
        else:
            filled = self._filled(idea, edit.target, values)
        leaks = self._leaks.found_in(filled.text, idea.text)
        return filled if self._search.allows(filled) and not leaks else None

    def _idea_of(self, edit: Edit) -> Idea | None:
        return next((i for i in (*self._ideas, *self._with_edits) if i.origin == edit.origin), None)

    def _filled(self, idea: Idea, target: str, values: Mapping[str, str]) -> Edit:
        edit = self._outline.addition(fill(idea.front.instruction, values), target, idea.origin)
        return replace(edit, settings=tuple(values.items()))

    def _as_written(self, idea: Idea, cluster: Cluster) -> list[Edit]:
        if not idea.front.instruction:
            return []
        target = self._target(idea, cluster)
        edits = [self._filled(idea, target, v) for v in starting_points(idea.front.settings)]
        return self._allowed(self._without_leaks(edits, idea.text))

    async def _drafts(self, idea: Idea, cluster: Cluster) -> list[Edit]:
        if not self._proposer or any(idea.origin == e.origin for e in self._search.incumbent.edits):
            return []
        # Only refusals that rest on trials: those are all made between waves, in a fixed order.
        refusals = [
            r
            for r in self._search.refusals
            if r.ground != "leak" and r.edits[0].origin == idea.origin
        ]
        target = self._target(idea, cluster)
        texts = await self._proposer.draft(
            cluster, idea, target, refusals, self._search.config.channels
        )
        made = list(filter(None, (self._drafted(text, target, idea, cluster) for text in texts)))
        usable = {e.text: e for e in self._allowed(self._without_leaks(made, idea.text))}
        edits = [usable[text] for text in await self._proposer.critique(cluster, idea, [*usable])]
        for edit in edits:
            self._siblings.setdefault(edit, set()).update(edits)
        return edits

    def _drafted(self, text: str, target: str, idea: Idea, cluster: Cluster) -> Edit | None:
        """A line of JSON is an edit that is not text. A model may never name a command."""
        if not (text.startswith("{") and isinstance(written := parse(text), dict)):
            return self._outline.addition(text, target, idea.origin)
        name = str(written.pop("tool", None) or next(iter(cluster.tools), None))
        try:
            action, tool = read_action(written), self._outline.tools[name]
        except (ValueError, KeyError):
            return None
        fits = action.kind != "server" and not action.misfit_as_listed(tool, self._read_only)
        return as_edit(action, name, idea.origin) if fits else None

    def _without_leaks(self, edits: Sequence[Edit], source: str) -> list[Edit]:
        clean = []
        for edit in edits:
            if leak := self._leaks.found_in(edit.text, source):
                self._search.refuse([edit], "leak", leak)
            else:
                clean.append(edit)
        return clean

    def _allowed(self, edits: Sequence[Edit]) -> list[Edit]:
        channels, allows = self._search.config.channels, self._search.allows
        return [e for e in edits if allows(e) and (e.restores or e.channel in channels)]

    def _target(self, idea: Idea, cluster: Cluster) -> str:
        if idea.front.target:
            return idea.front.target
        if tools := [tool for tool in idea.front.tools if tool in self._outline.tools]:
            return f"tool:{next((tool for tool in cluster.tools if tool in tools), tools[0])}"
        return "system" if self._outline.surface.system_prompt else "server"


def _could_matter(edit: Edit, cluster: Cluster) -> bool:
    tool = edit.places[0].tool
    if edit.channel == "structure":
        return tool in cluster.tools or action_of(edit).kind == "server"
    # A result matters only if the agent got another turn after it.
    turns = (turn for found in cluster.regressions for turn in found.failing.turns[:-1])
    return any(call.tool == tool for turn in turns for call in turn.calls)


def _is_shown(edit: Edit) -> bool:
    """No provider's API has a field for a tool's title or output schema."""
    return any(
        p.tool is None or p.pointer[2] in ("description", "inputSchema") for p in edit.places
    )


def _nearness(edit: Edit, cluster: Cluster) -> float:
    """How near to where the traces part an instruction stands."""
    symptom, best = cluster.symptom, 0.0
    for place in edit.places:
        if place.tool is None:
            best = max(best, _ON_ALL_TOOLS)
        elif place.target == f"param:{symptom.tool}.{symptom.parameter}":
            best = _ON_PARAMETER
        elif place.tool == symptom.tool:
            best = max(best, _ON_TOOL)
        else:
            best = max(best, _ON_TOOL_IN_TRACE * (place.tool in cluster.tools))
    return best

"""Step 5: the edits to try for a cluster, in one ranking."""

import json
from collections.abc import Sequence

from optimizer.evals.cases import Case
from optimizer.ideas.idea import Idea
from optimizer.rollouts.tasks import side_by_side
from optimizer.search.clusters import Cluster
from optimizer.search.leaks import Leaks
from optimizer.search.proposer import Proposer
from optimizer.search.state import Search
from optimizer.search.words import Index
from optimizer.surface.edits import Edit
from optimizer.surface.outline import Outline

LEADING_IDEAS = 6  # Ahead of the original text. Each one more lengthens the search a little.
MAX_IDEAS = 60  # For a case that only an idea can mend.
WORDED_IDEAS = 3  # For each cluster, as each costs a request to the proposer.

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
    ) -> None:
        self._search = search
        self._outline = outline
        self._instructions = instructions = list(filter(_is_shown, instructions))
        self._ideas = [idea for idea in ideas if idea.front.instruction or (proposer and idea.text)]
        self._proposer = proposer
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
        near = {e for r in self._search.refusals if r.ground == "unconfirmed" for e in r.edits}
        ranked = sorted(relevance, key=lambda edit: (edit not in near, -relevance[edit]))
        originals = self._allowed(ranked, cluster)
        if cluster.lead.standing.searches:
            # A harmful idea at the front can hide every fix behind it, so now they go last.
            return originals + ideas
        return ideas[:LEADING_IDEAS] + originals

    async def ideas_for(self, cluster: Cluster) -> list[Edit]:
        scores = self._index.similarities(cluster.text)[len(self._instructions) :]
        relevance = {
            idea: score + _ON_TOOL * any(tool in cluster.tools for tool in idea.front.tools)
            for idea, score in zip(self._ideas, scores, strict=True)
        }
        ideas = sorted(relevance, key=lambda idea: -relevance[idea])[:MAX_IDEAS]
        if self._proposer:
            ideas = await self._proposer.match(cluster, ideas, WORDED_IDEAS)
        written = {idea: self._usable(idea, [idea.front.instruction], cluster) for idea in ideas}
        to_word = [idea for idea in ideas if not written[idea]][:WORDED_IDEAS]
        drafts = await side_by_side(self._drafts(idea, cluster) for idea in to_word)
        for idea, texts in zip(to_word, drafts, strict=True):
            written[idea] = self._usable(idea, texts, cluster)
        return [edits[0] for edits in written.values() if edits]

    async def _drafts(self, idea: Idea, cluster: Cluster) -> list[str]:
        if not self._proposer or any(idea.origin == e.origin for e in self._search.incumbent.edits):
            return []
        # Only refusals that rest on trials: those are all made between waves, in a fixed order.
        refusals = [
            r
            for r in self._search.refusals
            if r.ground != "leak" and r.edits[0].origin == idea.origin
        ]
        return await self._proposer.draft(cluster, idea, self._target(idea, cluster), refusals)

    def _usable(self, idea: Idea, texts: Sequence[str], cluster: Cluster) -> list[Edit]:
        edits = []
        for text in filter(None, texts):
            edit = self._outline.addition(text, self._target(idea, cluster), idea.origin)
            if leak := self._leaks.found_in(text, idea.text):
                self._search.refuse([edit], "leak", leak)
            else:
                edits.append(edit)
        return self._allowed(edits, cluster)

    def _allowed(self, edits: Sequence[Edit], cluster: Cluster) -> list[Edit]:
        left_out = self._search.banned | cluster.lead.standing.passed_over
        return [edit for edit in edits if edit not in left_out]

    def _target(self, idea: Idea, cluster: Cluster) -> str:
        if idea.front.target:
            return idea.front.target
        if tools := [tool for tool in idea.front.tools if tool in self._outline.tools]:
            return f"tool:{next((tool for tool in cluster.tools if tool in tools), tools[0])}"
        return "system" if self._outline.surface.system_prompt else "server"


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

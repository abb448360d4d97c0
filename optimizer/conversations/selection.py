"""Chooses steps so that they cover the tools, their optional parameters and the conversations."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from optimizer.conversations.candidates import Candidates, Choice
from optimizer.conversations.features import REPLIES, Feature

REPLY_SHARE = 0.2  # Replies show whether a candidate makes the agent call where it should answer.
_WINDOW = 16  # How many of the best steps are compared for the least used conversation.


def choose(candidates: Candidates, limit: int) -> list[Choice]:
    features = candidates.features()
    selection = _Selection(candidates)
    # Where the limit is tight, a step for each tool comes before the share of replies.
    tools = len({tool for tool, _ in features})
    selection.fill([REPLIES], min(round(REPLY_SHARE * limit), limit - tools))
    selection.fill(features, limit)
    selection.fill([REPLIES], limit)
    return selection.chosen


class _Selection:
    def __init__(self, candidates: Candidates) -> None:
        self.chosen: list[Choice] = []
        self._candidates = candidates
        self._taken: set[bytes] = set()
        self._covered: Counter[Feature] = Counter()
        self._groups: Counter[bytes] = Counter()

    def fill(self, features: Sequence[Feature], size: int) -> None:
        """Takes steps for the features in turn, until there are `size` in all or none is left."""
        # Steps that differ only in the ids and numbers of their arguments are the last resort.
        for distinct in ("template", "variant"):
            queues = {feature: self._queue(feature, distinct) for feature in features}
            wanted = 0
            while queues and len(self.chosen) < size:
                wanted += 1
                for feature in list(queues):
                    if self._covered[feature] >= wanted or len(self.chosen) >= size:
                        continue
                    if choice := next(queues[feature], None):
                        self._take(choice)
                    else:
                        del queues[feature]

    def _take(self, choice: Choice) -> None:
        self.chosen.append(choice)
        self._taken |= {choice.template, choice.variant}
        self._covered.update(self._candidates.features_of(choice))
        self._groups[choice.group] += 1

    def _queue(self, feature: Feature, distinct: str) -> Iterator[Choice]:
        def is_new(choice: Choice) -> bool:
            return getattr(choice, distinct) not in self._taken

        ranked = filter(is_new, self._candidates.best(feature, distinct))
        window: list[Choice] = []
        while True:
            window = list(filter(is_new, window))
            window += islice(ranked, _WINDOW - len(window))
            if not window:
                return
            yield min(window, key=lambda one: (one.rank[:2], self._groups[one.group], one.rank))

"""Finds the instructions that may shape replies. No step would notice their loss."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from optimizer.conversations.conversation import RecordedStep
from optimizer.evals.steps.recorded_text import words_of
from optimizer.rules.classifier import classify
from optimizer.surface.edits import Edit
from optimizer.surface.stripping import Outline
from optimizer.surface.surface import name_in_words

_UNSEEN = "and steps do not score a reply's wording"
# The classifier takes short commands, such as "Cite it", and legends for plain descriptions.
_ABOUT_REPLIES = re.compile(
    r"""(?: (?:^\W*|[,;:]\s|\b(?:and|then|always|never|not|n't|please|should|must)\s)
        (?:be\s)? (?:show|shown|(?:display|present|render|mention|report|highlight)
        (?:ed)?|tell|say|cite|quote|explain|summari[sz]e|inform|warn|remind|thank|greet
        |apologi[sz]e|translate|answer|reply|respond|offer|suggest|recommend)
    | \b(?:list|format)\s(?:it|them|each|(?:the\s)?(?:results?|output))
    | \b(?:your|when\syou|when)\s(?:final\s)?(?:repl|answer|respon|report|present|show|summar)\w*
    | \bin\s(?:the\s(?:reply|answer)|replies|answers)
    | \b(?:to|tell|let)\s(?:the\s)?(?:user|customer|client|guest|reader)s?
    | \b(?:means?|indicates?|denotes?|signif(?:y|ies)|stands?\sfor)
    | \b(?:zeig|nenn|erwähn|antwort)en? | \b(?:affich|présent|mentionn)e[rz] | \brépond(?:s|ez)
    | \b(?:muestr|mostr|mencion|respond)[ae] | \b(?:bedeutet|signifie|significa) )\b
    | 显示|展示|回复|回答|告[诉知]|表示|返答|伝え|표시|답변""",
    re.I | re.X,
)
_MOST_SOURCES = 2  # A word that more instructions have points to none of them.
_COMMON = """about after also been before below could does each from have here into just like many
more most much must need only other over please same should some such than that their them then
there these they this those very were what when where which while will with would your"""


def reply_sources(steps: Sequence[RecordedStep], outline: Outline) -> dict[str, str]:
    """Returns, by sentence, why it may shape replies.

    Any sentence of a prompt may, whatever it says. A tool's text is mostly about its calls.
    """
    texts = [*dict.fromkeys(edit.text for edit in outline.instructions if edit.text)]
    found = {
        text: f"it may be about the reply, {_UNSEEN}"
        for text, kind in zip(texts, classify(texts), strict=True)
        if kind in ("form", "unsure") or _ABOUT_REPLIES.search(text)
    }
    found |= dict.fromkeys(_drawn_on(steps, outline), f"recorded replies draw on it, {_UNSEEN}")
    prompts = (e.text for e in outline.instructions if any(at.tool is None for at in e.places))
    return found | dict.fromkeys(prompts, f"any text of a prompt may shape replies, {_UNSEEN}")


def _drawn_on(steps: Sequence[RecordedStep], outline: Outline) -> set[str]:
    """A reply draws on an instruction if it has words of it that the dialogue had not.

    Two such words are needed. One will do for a tool's sentence that also has a word of the
    tool's result, as "Status 3 means cancelled" does.
    """
    ignored = {*_COMMON.split(), *words_of(" ".join(map(name_in_words, outline.tools)))}

    @cache
    def words(text: str) -> frozenset[str]:
        return frozenset(words_of(text)) - ignored

    sources: dict[str, list[Edit]] = defaultdict(list)
    for edit in outline.instructions:
        for word in words(edit.text):
            sources[word].append(edit)
    rare = {w for w, own in sources.items() if len(own) <= _MOST_SOURCES and len(w) > 3}
    found = set()
    for step in steps:
        known, results = {*words(step.system)}, defaultdict[str | None, set[str]](set)
        for message in (*step.prefix, step.action):
            is_reply = message.role == "assistant" and not message.calls
            new = (words(message.content) & rare) - known if is_reply else frozenset()
            for edit in (edit for word in new for edit in sources[word]):
                own = words(edit.text)
                cited = (own & results[at.tool] for at in edit.places)
                explains = any(len(w) > 3 or w.isdigit() for some in cited for w in some)
                if explains or len(own & new) > 1:
                    found.add(edit.text)
            known |= words(message.content)
            for call in message.calls or ():
                known |= words(call.result) | words(str(call.arguments))
                results[call.tool] |= words(call.result)
    return found

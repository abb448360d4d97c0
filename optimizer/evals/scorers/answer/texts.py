"""Grades a reply against an expected name, id, state or other short text."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from optimizer.evals.scorers.answer.clauses import Reply, Span
from optimizer.evals.scorers.answer.language import ENGLISH, WORD
from optimizer.evals.scorers.answer.question import Question
from optimizer.evals.scorers.answer.ranking import BOLD_TEXT, UNLIKE, Grade, Mention, grade_mentions
from optimizer.surface.surface import NO_SPACES

_LETTER = rf"[^\W_{NO_SPACES}]"
_PART = re.compile(r"[^\W\d_]+|\d+|[&+#%$€£@/*]|(?<=\w)-$|^-|(?<=^UTC)-|(?<=^GMT)-")
_GAP = r"""[\s*_.,:'"()-]"""
_PROPER_NAME = re.compile(r"(?<![\w'-])[A-ZÀ-Þ][^\W\d_]+(?:[ -][A-ZÀ-Þ][^\W\d_]+)*(?![\w-])")
_VERB = re.compile(r"[ *]+(?:is|was|has|had|did|\w+ed)\b")
_SPELLINGS = dict.fromkeys(["&", "and"], "(?:&|and)")
_SPELLINGS |= dict.fromkeys(["cancelled", "canceled"], "cancell?ed")
_PLACE_PREFIXES = ("New", "North", "South", "East", "West")


def grade_text(text: str, wanted: str, question: Question) -> Grade:
    found = _pattern(_without_accents(wanted)).finditer(_without_accents(text))
    spans = [match.span() for match in found]
    reply = Reply(text, question, spans)
    mentions = [_mention(reply, span, wanted) for span in spans]
    if len(mentions) > 1 and _is_in_a_longer_name(reply, spans[0], wanted):  # It is another thing.
        mentions[0] = replace(mentions[0], is_expected=False, is_vague=False)
    for (start, end), weight in _others(reply, wanted) if spans else ():
        is_given = text[start:end].casefold() in question.text.casefold() and not question.has(
            "either"
        )
        if not (is_given or any(first < end and start < last for first, last in spans)):
            is_context = _is_origin(reply, start, end) or _is_one_place(text, end, spans)
            mentions.append(Mention(start, end, False, weight, is_context))
    return grade_mentions(reply, mentions, is_quantity=False)


def _pattern(wanted: str) -> re.Pattern[str]:
    """Words may be joined in any way. A sign such as the last of "BBB+" or "C#" must be there."""
    parts = _PART.findall(wanted.rstrip("."))
    if not any(map(str.isalnum, parts)):
        return re.compile(re.escape(wanted) + r"(?![.?!])(?<!\w[.?!])")
    if len(parts) > 1 and (parts[0].lower() == "the" or (parts[0] == "v" and parts[1].isdigit())):
        parts = parts[1:]
    form = "v?" * bool(re.match(r"v?\d+\.\d", wanted)) + _word(parts[0])
    for last, part in pairwise(parts):
        least = int(last.isdigit() and part.isdigit())  # "1.2" is not "12".
        form += f"{_GAP}{{{least},3}}" + "0?" * (last in "+-") + _word(part)
    form += "s?" * wanted.islower()
    if re.fullmatch(r"[A-Z][a-z]+ (?:[a-z]+ )?[A-Z][a-z]+", wanted):
        form += f"|{' '.join(parts[1:])}, {parts[0]}"
    if re.match(f"[{NO_SPACES}]", wanted):
        return re.compile(form)
    # It must not be a part of an address, a path or an id. A qualifier such as "public." may be.
    before = rf"(?<!{_LETTER})(?<!{_LETTER}[_/-])" + rf"(?<!{_LETTER}\.)" * ("_" not in wanted)
    after = rf"(?!{_LETTER}|[._@/-]{_LETTER}|:(?:30|45)\b|[+#]|-(?:$|[\s.,*)]))"
    # In capitals, a short code such as US or A is not the word that is spelt alike.
    return re.compile(f"{before}(?:{form}){after}", re.I * (not re.fullmatch("[A-Z]{1,2}", wanted)))


def _word(part: str) -> str:
    """Allows "north-west" for "northwest", "Mondays" for "Monday", and digits in groups."""
    if len(part) < 6 or part.lower() in _SPELLINGS:
        return _SPELLINGS.get(part.lower(), re.escape(part))
    return (" ?" if part.isdigit() else "-?").join(part) + "s?" * part.endswith("day")


def _mention(reply: Reply, span: Span, wanted: str) -> Mention:
    is_partial = wanted.islower() and reply.follows("partial", span[0])
    is_vague = is_partial or _is_in_a_longer_name(reply, span, wanted)
    return Mention(*span, True, is_context=_is_origin(reply, *span), is_vague=is_vague)


def _is_in_a_longer_name(reply: Reply, span: Span, wanted: str) -> bool:
    """York is not New York."""
    language, (start, end) = reply.language, span
    if language.setting("capital_nouns") or not _PROPER_NAME.fullmatch(wanted):
        return False
    opening = reply.text[reply.clause_at(start).sentence[0] : start]
    beside = re.findall(r"^ ([A-Z]\w*)", reply.text[end : end + 30])
    if word := re.search(r"\b([A-Z]\w+) $", opening):
        is_first = not WORD.search(opening[: word.start()])
        beside += [word[1]] * (not is_first or word[1] in _PLACE_PREFIXES)
    return any(
        language.keywords(one)
        and not (ENGLISH.cue("title").fullmatch(one) or reply.question.mentions(one))
        for one in beside
    )


def _is_origin(reply: Reply, start: int, end: int) -> bool:
    """Whether it is the first of "from … to …", and the question does not ask for that."""
    is_from = reply.follows("origin", start, 1) and reply.language == ENGLISH
    has_goal = is_from and reply.cues("goal", end, reply.clause_at(start).sentence[1])
    return bool(has_goal) and not reply.question.has("asks_start")


def _is_one_place(text: str, end: int, expected: list[Span]) -> bool:
    """ "Eindhoven, the Netherlands" and "Gatwick (LGW)" name one place. A list goes on."""
    return any(
        text[end:start] in (", ", ", the ", " (")
        and not re.match(r",? (?:and|or) |, [A-Z]", text[last : last + 6])
        for start, last in expected
        if 0 < start - end < len(", the  ")
    )


def _others(reply: Reply, wanted: str) -> Iterator[tuple[Span, float]]:
    """Yields the other values of the expected one's kind, each with its weight."""
    text, language = reply.text, reply.language
    if language.setting("capital_nouns"):  # Only emphasis shows a name.
        yield from (((m.start() + 2, m.end() - 2), 0.0) for m in BOLD_TEXT.finditer(text))
    if language.cue("state").fullmatch(wanted):
        yield from ((span, 0.0) for span in reply.cues("state"))
    elif re.search(r"[\d@_/.]|\w-\w", wanted):
        alike = re.finditer(rf"(?<![\w.-])v?{_shape(wanted)}(?![\w-]|[./]\w)", text)
        yield from ((match.span(), 0.0) for match in alike)
    elif f"@{wanted}" in text:
        yield from ((match.span(), 0.0) for match in re.finditer(r"(?<=[ (]@)[\w-]+", text))
    elif wanted[0].isupper() and not language.setting("capital_nouns"):
        for match in _PROPER_NAME.finditer(text):
            # Any word may have a capital at the start of a sentence.
            is_first = not WORD.search(
                text[reply.clause_at(match.start()).sentence[0] : match.start()]
            )
            is_subject = " " in match[0] or language != ENGLISH or _VERB.match(text, match.end())
            if reply.words(*match.span()) and (is_subject or not is_first):
                yield match.span(), UNLIKE * ((" " in match[0]) != (" " in wanted))


def _shape(wanted: str) -> str:
    """Returns a pattern for ids like this one: "INV-4412" gives letters, a dash and digits."""
    if re.fullmatch("[0-9a-f]{7,}", wanted) or wanted.isdigit():
        return rf"[0-9a-f]{{{len(wanted)}}}"

    def like(part: re.Match[str]) -> str:
        if part[0].isdigit():
            return r"\d+"
        return r"[^\W\d_]+" if part[0].isalpha() else r"(?=[^\W_]*\d)(?=\d*[^\W\d_])[^\W_]+"

    return WORD.sub(like, re.escape(wanted))


def _without_accents(text: str) -> str:
    """Only Latin letters lose theirs. In other scripts a mark makes another letter."""
    return re.sub("[À-ž]", lambda letter: unicodedata.normalize("NFD", letter[0])[0], text)

"""Splits a parameter's sentence in two: what the value is, and how to write it.

Stored runs identify a clause by its text, so existing splits must not change.
"""

import re

UNITS = (
    r"(?:milli|micro|nano)?seconds|minutes|hours|days|[kmg]?bytes|cents|dollars|pixels|"
    r"(?:kilo|centi|milli)?(?:meters|metres|grams)|miles|degrees|percent|UTC"
)
_FORM = (
    r"formatted\b|(?:in|using|with|following) (?:[\w'\"/:.-]+ ){0,4}?(?:format|notation|form)\b|"
    rf"(?:measured |given |expressed )?in (?:{UNITS})\b"
)
_EXAMPLE = r"such as\b|e\.g\.|for (?:example|instance)\b"
_TAIL = re.compile(rf"(?:[,;] +| +\(?)((?:{_FORM})|(?P<example>{_EXAMPLE}))", re.I)
# Half of a condition or of a prohibition may say the opposite of the whole.
_CONDITION = re.compile(r"\b(?:if|unless|when|except|not|never|only|otherwise|either)\b|n't", re.I)
_UNFINISHED = re.compile(
    r"\b(?:is|are|be|as|and|or|the|an?|of|to|given|specified|provided|expressed|written|"
    r"represented|returned|typically|usually)$",
    re.I,
)
_MIN_WORDS = 2


def clauses(sentence: str) -> tuple[str, ...]:
    """Returns two texts that each read as a description, or none if it cannot be split."""
    tail = _TAIL.search(sentence)
    if not tail or _CONDITION.search(sentence) or re.search(r"^\W|\n", sentence):
        return ()
    stop = "." * sentence.endswith(".")
    head, rest = sentence[: tail.start()], sentence[tail.start(1) :].removesuffix(".")
    if "(" in tail[0]:
        if rest.find(")") != len(rest) - 1:
            return ()
        rest = rest[:-1]
    elif tail["example"] and re.search(r", (?!or\b|and\b)[a-z]+(?: [a-z]+){2}", rest):
        return ()  # The sentence goes on after its examples.
    is_open = head.count("(") != head.count(")") or head.count('"') % 2 or head.count("`") % 2
    if is_open or len(head.split()) < _MIN_WORDS or _UNFINISHED.search(head):
        return ()
    rest = re.sub(r"(?i)^such as", "for example,", rest)
    return head + stop, rest[0].upper() + rest[1:] + stop

"""Planted worlds: tools, cases and ideas, made up together with the truth about them."""

import random
from dataclasses import dataclass, field, replace
from itertools import product

from optimizer.evals.cases import Case, ExpectedCall
from optimizer.ideas.idea import FrontMatter, Idea
from optimizer.surface.stripping import Outline
from optimizer.surface.surface import Surface

PARAMETERS = ("first", "second")
STEADY, HOPELESS, FLAKY = 0.97, 0.03, (0.25, 0.8)
# These make relevance a hint and no more: a sentence may stand far from where it matters, and a
# question may share no word with it.
_ON_ITS_TOOL, _SHARES_A_WORD = 0.7, 0.25
_SYLLABLES = ["".join(pair) for pair in product("bdfgklmnprtvz", "aeiou")]


@dataclass(frozen=True)
class Shape:
    cases: int = 55
    tools: int = 8
    sentences: int = 60
    matter: int = 4
    flaky: float = 0.15
    hopeless: float = 0.08
    twist: str | None = None
    """Takes the place of one of the sentences that matter."""
    tools_in_use: int | None = None
    diffuse: tuple[int, float, int] | None = None
    """Sentences, the factor of each, and the cases of its tool that it reaches, or 0 for all."""
    graded: bool = False
    """A score is the rate itself, give or take, and an effect takes under half of it."""
    flips: float = 0.0
    """Above 0 the agent is deterministic, and any edit flips this share of cases."""
    is_tuned: bool = False
    """The original was tuned on these cases, so that nearly every flip is a loss."""
    steady: float = STEADY
    """The pass rate of a case that is neither flaky nor hopeless."""
    expects_calls: bool = False
    """A case expects one call, and a failure that no sentence causes is a call of another tool."""
    idle_ideas: int = 0
    """Ideas that do nothing."""


DIFFUSE = {
    "16-single": (16, 0.1, 1),
    "6x0.75": (6, 0.75, 4),
    "12x0.8": (12, 0.8, 4),
    "20x0.8": (20, 0.8, 4),
    "16-faint": (16, 0.995, 0),
}

SHAPES = {
    "usual": Shape(),
    "flaky": Shape(flaky=0.4),
    "nothing": Shape(matter=0),
    "hopeless": Shape(hopeless=1 / 3),
    **{name: Shape(twist=name) for name in ("pair", "mixed", "turns", "idea", "weak")},
    **{name: Shape(twist=name) for name in ("costly-text", "costly-turns")},
    "either": Shape(twist="either"),
    **{name: Shape(matter=0, diffuse=effects) for name, effects in DIFFUSE.items()},
    "graded": Shape(graded=True),
    "noisy": Shape(flaky=0, steady=0.85, idle_ideas=12),
    "strays": Shape(flaky=0, hopeless=0, steady=0.9, expects_calls=True, idle_ideas=12),
    "deterministic": Shape(flaky=0, flips=0.08),
    "deterministic-tuned": Shape(flaky=0, flips=0.08, is_tuned=True),
    # The shares of cases that flip and that always fail, in published runs of four trials.
    "mcpmark": Shape(flaky=0.22, hopeless=0.34),
    "tau-bench": Shape(flaky=0.52, hopeless=0.28),
    "large": Shape(cases=550, tools=80, sentences=600, matter=40),
}


@dataclass(frozen=True)
class Effect:
    """What some sentences do to some cases, when all of them are there and when not."""

    texts: frozenset[str]
    cases: frozenset[str]
    rate_without: float = 1.0
    rate_with: float = 1.0
    turns_without: int = 1
    turns_with: int = 1
    parameter: str | None = None
    """Where the failures that it causes tend to show."""
    any_suffices: bool = False

    def is_met(self, texts: frozenset[str]) -> bool:
        return not self.texts.isdisjoint(texts) if self.any_suffices else self.texts <= texts


@dataclass
class World:
    """A search is given `outline`, `cases` and `ideas`. The rest is the truth."""

    seed: str
    outline: Outline
    cases: list[Case]
    ideas: list[Idea]
    tool_of: dict[str, str]
    rates: dict[str, float]
    effects: list[Effect]
    subject: Effect | None = None
    """The twist."""
    keep_subject: bool = True
    shape: Shape = Shape()
    by_case: dict[str, list[Effect]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.by_case = {case.id: [] for case in self.cases}
        for effect in self.effects:
            for name in effect.cases:
                self.by_case[name].append(effect)

    def rate(self, case: str, texts: frozenset[str]) -> float:
        rate = self.rates[case]
        for effect in self.by_case[case]:
            rate *= effect.rate_with if effect.is_met(texts) else effect.rate_without
        return rate

    def turns(self, case: str, texts: frozenset[str]) -> int:
        """As a multiple of the usual."""
        turns = 1
        for effect in self.by_case[case]:
            turns *= effect.turns_with if effect.is_met(texts) else effect.turns_without
        return turns

    def score(self, texts: frozenset[str], only: list[str] | None = None) -> float:
        names = only or list(self.rates)
        return sum(self.rate(name, texts) for name in names) / len(names)

    def useless(self, texts: frozenset[str]) -> set[str]:
        """The texts that neither raise the score nor, at the same score, save turns."""

        def worth(some: frozenset[str], cases: set[str]) -> tuple[float, int]:
            score = round(sum(self.rate(name, some) for name in sorted(cases)), 9)
            return score, -sum(self.turns(name, some) for name in cases)

        reach = {t: {c for e in self.effects if t in e.texts for c in e.cases} for t in texts}
        return {t for t, cases in reach.items() if worth(texts - {t}, cases) >= worth(texts, cases)}


def plant(name: str, seed: int, shape: Shape | None = None) -> World:
    return _Planter(shape or SHAPES[name], f"{name} {seed}").world()


class _Planter:
    def __init__(self, shape: Shape, seed: str) -> None:
        self.shape, self.seed, self.random = shape, seed, random.Random(seed)
        self.common = self.words(150)
        self.jargon = {f"tool_{word}": self.words(12) for word in self.words(shape.tools)}
        self.tools = list(self.jargon)
        self.in_use = self.tools[: shape.tools_in_use]
        places = [(tool, where) for tool in self.tools for where in (None, None, *PARAMETERS)]
        places += [(None, None)] * 4
        self.place_of: dict[str, tuple[str | None, str | None]] = {}
        for place in self.random.choices(places, k=shape.sentences):
            self.place_of[self.sentence(place[0])] = place
        self.unused = [t for t, (tool, _) in self.place_of.items() if tool in (None, *self.in_use)]
        self.random.shuffle(self.unused)

        names = [f"case-{number}" for number in range(shape.cases)]
        self.tool_of = {name: self.random.choice(self.in_use) for name in names}
        self.hints: dict[str, str] = {}
        shuffled = self.random.sample(names, len(names))
        hopeless, flaky = (round(share * shape.cases) for share in (shape.hopeless, shape.flaky))
        self.rates = dict.fromkeys(names, shape.steady)
        self.rates |= dict.fromkeys(shuffled[:hopeless], HOPELESS)
        self.rates |= {name: self.random.uniform(*FLAKY) for name in shuffled[hopeless:][:flaky]}
        # A sentence can matter to any case that can pass at all, flaky ones included.
        self.free = self.random.sample(shuffled[hopeless:], len(names) - hopeless)
        self.ideas: list[Idea] = []

    def world(self) -> World:
        twist = self.shape.twist
        planted, keep = self.twist(twist) if twist else ([], True)
        usual = range(self.shape.matter - bool(twist))
        left = 0.55 if self.shape.graded else 0.1
        effects = planted + [self.effect([self.unused.pop()], rate_without=left) for _ in usual]
        effects += self.diffuse(*self.shape.diffuse) if self.shape.diffuse else []
        cases = [self.case(number, name) for number, name in enumerate(self.rates)]
        for _ in range(self.shape.idle_ideas):
            self.idea()
        self.random.shuffle(self.ideas)
        truth = (self.tool_of, self.rates, effects, planted[0] if planted else None, keep)
        return World(self.seed, Outline(self.surface()), cases, self.ideas, *truth, self.shape)

    def case(self, number: int, name: str) -> Case:
        if not self.shape.expects_calls:
            return Case(id=name, question=self.question(name), answer=f"answer{number}")
        call = ExpectedCall(tool=self.tool_of[name], arguments=dict.fromkeys(PARAMETERS, "right"))
        return Case(id=name, question=self.question(name), calls=(call,))

    def diffuse(self, sentences: int, factor: float, count: int) -> list[Effect]:
        effects = []
        for text in [text for text in self.unused if self.place_of[text][0]][:sentences]:
            own = [case for case, tool in self.tool_of.items() if tool == self.place_of[text][0]]
            cases = self.random.sample(own, min(count, len(own))) if count else self.rates
            effects.append(Effect(frozenset([text]), frozenset(cases), factor))
        return effects

    def twist(self, name: str) -> tuple[list[Effect], bool]:
        """Its effects, and whether a right decision keeps its text."""
        if name == "pair":
            return [self.effect([self.unused.pop(), self.unused.pop()], rate_without=0.1)], True
        if name == "either":
            either = self.effect([self.unused.pop(), self.unused.pop()], rate_without=0.1)
            return [replace(either, any_suffices=True)], True
        if name == "mixed":
            mends = self.effect([self.unused.pop()], count=2, steady=True, rate_without=0.1)
            breaks = Effect(mends.texts, self.take(5, steady=True), rate_with=0.1)
            return [mends, breaks], False
        if name == "turns":
            return [self.effect([self.unused.pop()], turns_without=2)], True
        if name == "weak":
            weak = self.effect([self.unused.pop()], rate_without=0.6 / 0.9)
            self.rates |= dict.fromkeys(weak.cases, 0.9)
            return [weak], True
        if name == "idea":
            fix = self.effect([self.idea()], rate_without=0.1)
            others = [self.idea() for _ in range(20)]
            sizes = [self.random.randint(3, 5) for _ in range(7)]
            broken = [frozenset(self.random.sample(list(self.rates), size)) for size in sizes]
            harms = zip(others, broken, strict=False)
            return [fix, *(Effect(frozenset([t]), c, rate_with=0.1) for t, c in harms)], True
        # The gain is worth under 80% of the original cost. Either idea adds well over 100%.
        gain = self.effect([self.idea(2500 if name == "costly-text" else None)], rate_without=0.1)
        toll = Effect(gain.texts, frozenset(self.rates), turns_with=3)
        return [gain] if name == "costly-text" else [gain, toll], False

    def effect(
        self, texts: list[str], count: int = 0, steady: bool = False, **what: float
    ) -> Effect:
        cases = self.take(count or self.random.randint(3, 5), steady)
        home, parameter = self.place_of[texts[0]]
        tool = (
            home
            if home and self.random.random() < _ON_ITS_TOOL
            else self.random.choice(self.in_use)
        )
        for name in sorted(cases):
            self.tool_of[name] = tool
            if self.random.random() < _SHARES_A_WORD:
                self.hints[name] = self.random.choice(texts[0].lower().rstrip(".").split())
        parameter = parameter or self.random.choice([None, *PARAMETERS])
        return replace(Effect(frozenset(texts), cases, parameter=parameter), **what)

    def take(self, count: int, steady: bool = False) -> frozenset[str]:
        taken = [name for name in self.free if not steady or self.rates[name] == STEADY][:count]
        self.free = [name for name in self.free if name not in taken]
        return frozenset(taken)

    def idea(self, words: int | None = None) -> str:
        tool = self.random.choice(self.in_use)
        text = self.sentence(tool, words)
        self.place_of[text] = (tool, None)
        self.ideas.append(Idea(self.words(1)[0], FrontMatter(tools=(tool,), instruction=text)))
        return text

    def surface(self) -> Surface:
        ideas = {idea.front_matter.instruction for idea in self.ideas}
        said: dict[object, str] = {}
        for text, place in self.place_of.items():
            if text not in ideas:
                said[place] = f"{said.get(place, '')} {text}".strip()

        def described(*place: str | None) -> dict[str, str]:
            return {"description": said[place]} if place in said else {}

        def schema(tool: str) -> dict[str, object]:
            properties = {name: {"type": "string", **described(tool, name)} for name in PARAMETERS}
            return {"type": "object", "properties": properties, "required": list(PARAMETERS)}

        tools = ({"name": t, **described(t, None), "inputSchema": schema(t)} for t in self.tools)
        return Surface(tuple(tools), server_instructions={"main": said.get((None, None), "")})

    def question(self, case: str) -> str:
        return f"{self.sentence(self.tool_of[case])} {self.hints.get(case, '')}".strip()

    def sentence(self, tool: str | None, words: int | None = None) -> str:
        count = words or self.random.randint(5, 12)
        own = self.random.choices(self.jargon[tool], k=count // 3) if tool else []
        return (
            " ".join(own + self.random.choices(self.common, k=count - len(own))).capitalize() + "."
        )

    def words(self, count: int) -> list[str]:
        found: dict[str, None] = {}
        while len(found) < count:
            found["".join(self.random.choices(_SYLLABLES, k=3))] = None
        return list(found)

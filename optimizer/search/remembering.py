"""From a search's outcome to its memory."""

from typing import Literal

from optimizer.search.goals import Goal
from optimizer.search.memory import Aim, CaseNote, Lesson, Memory
from optimizer.search.outcome import Outcome, Problem
from optimizer.search.state import ON_COST, Finding, Standing

_FLAKY_MISSES = 2  # A steady case, too, fails one trial in a run now and then.


def remember(problem: Problem, outcome: Outcome) -> Memory:
    search, opened = outcome.search, {case.key for case in outcome.opened}
    still_open = {regression.goal.case.id: regression.kind for regression in outcome.still_open}

    def note(standing: Standing) -> CaseNote:
        case = standing.case
        was_opened = search.mix.as_written(case).key in opened
        # Only what fixed today's held text counts, so that the next run holds the same.
        touched = outcome.touched.get(case.id, {} if was_opened else None)
        return CaseNote(
            key=case.key, state=_state(standing, still_open.get(case.id)), touched=touched
        )

    carried, ships = outcome.taken_over.lessons, search.incumbent.edits
    undecided = outcome.taken_over.undecided(search)
    stays = {(edit.text, place) for edit in ships for place in edit.places}
    dropped = [
        (place.target, edit.text)
        for edit in problem.outline.instructions
        for place in edit.places
        if edit.text and (edit.text, place) not in stays
        if place.tool is None or place.pointer[-1] == "description"
    ]
    earlier = problem.start.memory.dropped if problem.start else []
    return Memory(
        dropped=[*dict.fromkeys([*earlier, *dropped])],
        cases={name: note(standing) for name, standing in search.standings.items()},
        lessons=[*(_lesson(finding, carried) for finding in search.kept), *undecided],
        refusals=[
            refusal
            for refusal in search.refusals
            if refusal.ground in ON_COST and still_open.keys() & refusal.cases
        ],
    )


def _state(standing: Standing, kind: str | None) -> Literal["steady", "flaky", "unsolved"]:
    if kind:
        return "unsolved" if kind == "unsolved" else "steady"
    tally = Goal(standing.case).tally
    misses = tally(standing.current)[1] + tally(standing.original)[1]
    return "flaky" if misses >= _FLAKY_MISSES else "steady"


def _lesson(finding: Finding, carried: list[Lesson]) -> Lesson:
    """A case that passed once without the edit, by luck, is still asked the next time."""
    earlier = (aim for one in carried if {*one.edits} & {*finding.edits} for aim in one.aims)
    today = [
        Aim(case=goal.case.id, is_saving=goal.is_saving, prompt_tokens=goal.prompt_tokens)
        for goal in finding.mended
    ]
    names = {aim.case for aim in today}
    aims = {aim.case: aim for aim in earlier if aim.case not in names}
    return Lesson(edits=list(finding.edits), aims=[*today, *aims.values()])

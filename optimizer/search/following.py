"""Step 2 of a run that follows another: what today's model still needs of that one's edits."""

from collections.abc import Sequence
from dataclasses import replace

from optimizer.errors import Incomplete
from optimizer.ideas.idea import Idea
from optimizer.rollouts.tasks import side_by_side
from optimizer.search.carrying import carry, removed_text
from optimizer.search.comparison import MAX_ERROR_SHARE
from optimizer.search.findings import confirm_edits
from optimizer.search.memory import Lesson, Start
from optimizer.search.opening import catch_up
from optimizer.search.outcome import Outcome, Problem
from optimizer.search.sequential import met_once
from optimizer.search.state import MAX_SEARCHES, Finding, Search
from optimizer.surface.edits import Candidate, Edit
from optimizer.surface.held import Held

COST_SAMPLE = 3  # Cases under the original, to have a cost that an edit's can be a share of.


async def take_over(
    problem: Problem, start: Start, outcome: Outcome, instructions: Sequence[Edit]
) -> None:
    search, taken = outcome.search, outcome.taken_over
    taken.lessons = [
        Lesson(edits=edits, aims=[aim for aim in lesson.aims if aim.case in search.standings])
        for lesson in carry(start, problem.outline, instructions, problem.read_only)
        if (edits := [edit for edit in lesson.edits if search.allows(edit)])
    ]
    await catch_up(search, [s.case for s in search.standings.values()][:COST_SAMPLE])
    search.observer.stage("asking whether each kept edit is still needed")
    everything = search.stripped.plus(edit for lesson in taken.lessons for edit in lesson.edits)
    findings = await side_by_side(_test(search, everything, lesson) for lesson in taken.lessons)
    for lesson, finding in zip(taken.lessons, findings, strict=True):
        _decide(outcome, lesson, finding)
    _set_aside(start, outcome)


async def ask_again(outcome: Outcome) -> None:
    """Of each edit that is held as its cases failed either way, once a new edit may mend them."""
    search, taken = outcome.search, outcome.taken_over
    for lesson in taken.undecided(search) if taken.is_outdated(search) else ():
        finding = await _test(search, search.incumbent, lesson)
        outcome.held = [held for held in outcome.held if held.instruction not in lesson.edits]
        search.stripped = search.stripped.minus(lesson.edits)
        _decide(outcome, lesson, finding)
        if finding and finding.confirmed:
            _join(search, finding)


def text_to_bring_back(problem: Problem, search: Search) -> list[Idea]:
    """None, unless a case that was steady has just failed."""
    if not (start := problem.start):
        return []
    failing = (s.case for s in search.standings.values() if not all(r.passed for r in s.current))
    is_needed = any(note and note.state == "steady" for note in map(start.memory.note, failing))
    return removed_text(start, problem.outline) if is_needed else []


async def _test(search: Search, everything: Candidate, lesson: Lesson) -> Finding | None:
    """On fresh pairs, like any edit. A second test is for the cases that then fail without it."""
    edits, base = tuple(lesson.edits), everything.minus(lesson.edits)
    if not (goals := [aim.goal(search.standings[aim.case].case) for aim in lesson.aims]):
        return None
    finding = await confirm_edits(search, base, edits, goals)
    if not (finding.confirmed or search.trials.deterministic):
        missed = {pair.goal.case.id for pair in finding.pairs if not pair.goal.met(pair.control)}
        settled = {pair.goal.case.id for pair in finding.pairs} - missed
        doubted = [goal for goal in goals if goal.case.id not in settled]
        met = await met_once(search.trials, base, doubted, f"needed {edits[0].id}")
        if failing := [goal for goal in doubted if goal not in met]:
            finding = await confirm_edits(search, base, edits, failing)
    errors = sum(evidence.errors for evidence in finding.evidence)
    if not finding.confirmed and errors > MAX_ERROR_SHARE * (errors + len(finding.pairs)):
        raise Incomplete(
            f"Too many rollouts ended in errors to tell whether {edits[0].target} needs its edit."
        )
    return finding


def _decide(outcome: Outcome, lesson: Lesson, finding: Finding | None) -> None:
    search = outcome.search
    if finding is None:
        search.refuse(lesson.edits, "obsolete", "its cases are gone")
    elif finding.confirmed:
        if spare := [edit for edit in lesson.edits if edit not in finding.edits]:
            search.refuse(spare, "obsolete", "the rest of its text does the work")
        for pair in finding.evidence[0].pairs:
            search.standings[pair.goal.case.id].current.append(pair.treated)
        search.keep(finding)
    elif _fail_with_it(finding) and all(edit.restores for edit in lesson.edits):
        # Cases that fail either way say nothing of it, so it stays in the source.
        outcome.held = [*outcome.held, *(Held(edit, "untested") for edit in lesson.edits)]
        search.stripped = search.stripped.plus(lesson.edits)
    else:
        search.refuse(lesson.edits, "obsolete", f"no longer shown to help ({finding.evidence[0]})")


def _join(search: Search, finding: Finding) -> None:
    """With the edit that mended its cases. They work only together, and are weighed as one."""
    sharing = (f for f in search.kept if f is not finding and f.changes.keys() & finding.changes)
    if other := next(sharing, None):
        search.kept.remove(finding)
        search.kept[search.kept.index(other)] = replace(
            other,
            edits=other.edits + finding.edits,
            evidence=other.evidence + finding.evidence,
            prompt_tokens=other.prompt_tokens + finding.prompt_tokens,
        )


def _fail_with_it(finding: Finding) -> bool:
    passes = sum(pair.treated.passed or pair.control.passed for pair in finding.pairs)
    return 2 * passes < len(finding.pairs)


def _set_aside(start: Start, outcome: Outcome) -> None:
    """Until the final comparison. New ideas get their try at what nothing has mended."""
    search, taken = outcome.search, outcome.taken_over
    needed = {aim.case for lesson in taken.lessons for aim in lesson.aims}
    for refusal in start.memory.refusals:
        cases = tuple(name for name in refusal.cases if name not in needed)
        search.refusals.append(replace(refusal, cases=cases))
        taken.given_up.update(() if start.new_ideas else cases)
    for name, standing in [*search.standings.items()]:
        is_skipped = name not in needed and start.skips(standing.case)
        if is_skipped or name in taken.given_up:
            standing.searches = MAX_SEARCHES
        if is_skipped and not standing.original:  # The original's cost must stay known.
            taken.skipped.append(search.standings.pop(name).case)

"""What a reader must know before trusting a result's figures."""

from pathlib import PurePath

from optimizer.errors import one_line, some
from optimizer.report.wording import checked, count, detectable, points, score
from optimizer.runs.result import FEW_CASES, Result, Since, Unseen


def caveats(result: Result) -> list[str]:
    said = _news(result.since) if result.since and result.change else []
    if result.change:
        said += _of_the_check(result)
    if result.cut_short and result.change:
        said.append(
            f"{result.cut_short} ended the search early, so more may be gained. "
            "Raise it, and run again with --out and this run's folder."
        )
    if (held_out := result.held_out) and (result.checks or result.margin is None):
        said.append(
            f"On {count(len(held_out.cases), 'held-out case')}, at the first check: "
            f"original {score(held_out.original)}, candidate {score(held_out.optimized)}."
        )
    elif result.change and result.verdict != "unchanged":
        said.append("No case was held out, so the score is that of cases which the search saw.")
    if result.worse:
        said.append(f"Worse than under the original: {some(result.worse, 20)}.")
    lost = [name for name, kind in result.unmended.items() if kind == "failed"]
    if lost := [name for name in lost if name not in result.worse]:
        said.append(f"Probably worse than under the original: {some(lost, 20)}.")
    if doubtful := [name for name in result.doubtful if name not in result.worse]:
        said.append(f"Possibly worse, though noise could explain it: {some(doubtful, 20)}.")
    said += [
        f'{tool} mostly answered with errors, so its text stays: "{one_line(error, 120)}".'
        for tool, error in result.failing_tools.items()
    ]
    if (limit := result.max_seconds) and (seconds := result.optimized.seconds or 0) > limit:
        said.append(f"A task takes {seconds:.1f} s, which is over search.max_seconds ({limit:g}).")
    if (frontier := result.frontier) and frontier.chosen != frontier.recommended:
        said.append(
            f"This is point {frontier.chosen} of the frontier. Recommended: {frontier.recommended}."
        )
    if result.change and result.margin is None:
        said.append(detectable(result.change, result.cases))
    elif result.change and result.cases < FEW_CASES:
        said.append(f"Under {FEW_CASES} cases are too few to vouch for tasks unlike them.")
    if shaped := sum(edit.channel != "text" for edit in result.kept):
        said.append(f"Not text: {count(shaped, 'kept edit')}. The proxy ships those too.")
    if result.deterministic:
        said.append("The agent is deterministic, so only the held-out cases are fresh evidence.")
    if untested := sum(held.tokens for held in result.held if held.reason == "untested"):
        said.append(f"{count(untested, 'token')} stay untested. More cases could free them.")
    unproven = sum(held.tokens for held in result.held if held.reason == "unproven")
    if unproven and result.verdict != "unchanged":
        said.append(f"{count(unproven, 'token')} stay, as they were not shown safe to drop.")
    return (
        said
        + _of_the_cases(result)
        + _never_shown(result.unseen)
        + faults(result.errors, result.blocked)
    )


def _of_the_check(result: Result) -> list[str]:
    if not result.checks or result.margin is None:
        return [result.why] if result.why else []
    last = result.checks[-1]
    said = [result.why or checked(last, result.margin, result.deterministic)]
    if result.verdict == "unchanged":
        tokens = count(last.candidate.instruction_tokens, "instruction token")
        said[0] = f"The last candidate had {tokens}, and scored {points(last.change)}. {said[0]}"
    if last.own_errors:
        said.append(
            f"{count(last.own_errors, 'rollout')} ended in errors that the original does not have. "
            "They count as failures."
        )
    return said


def _of_the_cases(result: Result) -> list[str]:
    said = []
    if result.untested and (by_name := result.untested.arguments):
        said.append(
            f"Cases expect {count(len(by_name), 'tool')} by name alone. They would not show "
            "a wrong argument, so they cannot vouch for dropping those tools' parameter text."
        )
    if result.unlabelled:
        said.append(
            f"Judged against the original's answer, which may be wrong: {len(result.unlabelled):,} "
            f"of {count(result.cases, 'case')}. For those the score is agreement, not correctness."
        )
    if result.unscored:
        said.append(f"Not compared, as all their trials were errors: {some(result.unscored, 20)}.")
    if result.model_written:
        said.append(
            f"Model-written: {len(result.model_written):,} of {count(result.cases, 'case')}."
        )
    return said


def _news(since: Since) -> list[str]:
    last = PurePath(since.run).name
    said = [
        f"Nothing new is proposed since the run {last}."
        if since.same
        else f"It started from the run {last}."
    ]
    said[0] = " ".join([said[0], *since.changes])
    if since.obsolete:
        texts = ", ".join(
            f'"{one_line(edit.text, 80)}" on {edit.target}' for edit in since.obsolete[:5]
        )
        said.append(f"Obsolete, and so dropped: {count(len(since.obsolete), 'edit')}: {texts}.")
    if since.unsolved:
        said.append(
            f"Passed last time, and now fail under all text tried: {some(since.unsolved, 20)}."
        )
    if since.skipped:
        said.append(f"The search skipped {count(len(since.skipped), 'unreliable case')}.")
    return said


def _never_shown(unseen: list[Unseen]) -> list[str]:
    said = []
    for agent in dict.fromkeys(text.agent for text in unseen):
        texts = [text for text in unseen if text.agent == agent]
        tokens = count(sum(text.tokens for text in texts), "token")
        said.append(
            f"{agent} never showed its model {count(len(texts), 'instruction')} ({tokens}; "
            f"{sum(text.ships for text in texts)} would ship), such as on {texts[0].target}. "
            "This run says nothing of what they do in another harness."
        )
    return said


def faults(errors: dict[str, int], blocked: dict[str, int]) -> list[str]:
    said = []
    if errors:
        commonest = max(errors, key=errors.__getitem__)
        failed = count(sum(errors.values()), "rollout")
        said.append(f"{failed} ended in errors. The commonest: {commonest}.")
    if blocked:
        calls = ", ".join(f"{tool} ({count(n, 'call')})" for tool, n in sorted(blocked.items()))
        said.append(f"The write guard blocked: {calls}.")
    return said

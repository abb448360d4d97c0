"""`stripback run`: checks the inputs, runs the loop, and saves the run's folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from optimizer.agents.protocol import prompt_for
from optimizer.agents.search_clients import deferring_clients
from optimizer.commands.check import due
from optimizer.commands.dry_run import make_plan
from optimizer.commands.idea import ideas_folder
from optimizer.commands.run_consent import Confirm, ask_before_spending
from optimizer.commands.run_start import record_start
from optimizer.config import Config
from optimizer.errors import InputError
from optimizer.ideas.idea import Idea, read_ideas
from optimizer.progress import Event, Progress
from optimizer.report.wording import count
from optimizer.runs import history
from optimizer.runs.build_idea_states import RunIdeas
from optimizer.runs.build_record import record_of
from optimizer.runs.build_result import result_of, unseen
from optimizer.runs.folder import RunFolder
from optimizer.runs.handover import Handover, Inputs
from optimizer.runs.input_changes import changes_since
from optimizer.runs.past_reviews import PastReviews
from optimizer.runs.previous_run import Predecessor
from optimizer.runs.proxy_file import ProxyFile
from optimizer.runtime.eval_set import EvalSet, read_eval, with_steps
from optimizer.runtime.inputs import inputs_of
from optimizer.runtime.outputs import save_run
from optimizer.runtime.patchable import patchable
from optimizer.runtime.preflight import preflight, start_other_servers
from optimizer.runtime.project import open_project
from optimizer.runtime.session import Session, open_session
from optimizer.search.optimization import optimize
from optimizer.search.outcome import Outcome
from optimizer.search.problem import Problem
from optimizer.search.result_types import EditSummary
from optimizer.surface.held_text import Reviewed


@dataclass(frozen=True)
class Options:
    out: Path | None = None
    point: int | None = None
    if_due: bool = False
    fresh: bool = False
    confirm: Confirm | None = None


async def run(config: Config, options: Options, progress: Progress) -> tuple[RunFolder, bool]:
    """Returns the run, and whether one was due. If not, it is the last finished run."""
    eval_set, ideas = read_eval(config), read_ideas(ideas_folder(config))
    history.choose_folder(config, options.out)
    if options.point is not None:
        history.check_point(options.out, options.point)
    async with open_project(config) as project:
        eval_set = with_steps(eval_set, project, for_search=True)
        inputs = inputs_of(project, eval_set, ideas.values())
        if options.if_due:
            found = due(project, inputs, history.choose_folder(config, options.out))
            if found.last and not found.reasons:
                return RunFolder(found.last), False
            if found.is_old and options.out and history.is_finished(options.out):
                fix = "Leave out --out."
                raise InputError(f"{options.out}: its old rollouts would be reused. {fix}")
            progress.note(" ".join(["A run is due.", *found.reasons]))
        usable = preflight(project, eval_set, ideas, progress)
        await start_other_servers(project, usable, progress)
        if options.confirm:
            await ask_before_spending(
                options.confirm, project, eval_set, inputs, options.out, options.point
            )
        # Chosen only now, as another run may have begun while the servers started.
        folder = history.choose_folder(config, options.out)
        with history.open_store(folder) as store:
            fresh = options.fresh and not store.fact("predecessor")
            record_start(project, inputs, folder, options.point, fresh)
            if paid := store.spent().rollouts:
                progress.note(f"Resuming {folder}, with {count(paid, 'rollout')} paid for.")
            async with open_session(project, eval_set, progress, store, propose=True) as session:
                progress.note(" ".join(patchable(config, project.outline).sentences()))
                known = RunIdeas.of(ideas.values(), project.outline, folder, config)
                job = _Run(session, folder, inputs, options, progress, known)
                return await job.execute(eval_set, usable), True


@dataclass(frozen=True)
class _Run:
    session: Session
    folder: Path
    inputs: Inputs
    options: Options
    progress: Progress
    ideas: RunIdeas

    async def execute(self, eval_set: EvalSet, ideas: Sequence[Idea]) -> RunFolder:
        session, config, before = self.session, self.session.project.config, self._predecessor()
        problem = self._problem(eval_set, ideas, before)
        outcome = await optimize(problem, session.trials(), self.progress)
        session.forget_spoiled_rollouts(outcome.stopped)
        result = result_of(outcome, config, session.store.spent())
        result.errors, result.blocked = {**session.runner.errors}, {**session.runner.blocked}
        result.unseen = unseen(session.runner.never_shown(), outcome, config)
        result.tried = session.store.origins()
        self.ideas.add_to(result, outcome)
        result.since = before.compare(result, outcome) if before else None
        for kept in result.kept:
            self._announce("kept", kept, f"It {result.effect_of(kept)}: {kept.evidence}.")
        for refusal in result.refused:
            self._announce("refused", refusal, refusal.reason, ground=refusal.ground)
        record = record_of(outcome, self._proxy(outcome), config.has_servers)
        handover = self._handover(outcome)
        return save_run(self.folder, result, record, handover, outcome.log.frontier, config)

    def _announce(self, event: Event, edit: EditSummary, why: str, **details: str) -> None:
        edits = [edit.model_dump(include={"target", "text", "origin"})]
        self.progress.write(event, why, edits=edits, **details)

    def _predecessor(self) -> Predecessor | None:
        """Returns the run to start from. A resumed run gets the one that it began with."""
        store, found = self.session.store, None
        if not store.spent().rollouts:
            if last := self._last_run():
                project = self.session.project
                changes = changes_since(last, project.outline, self.inputs, project.config)
                found = Predecessor.of(last, self.folder, changes)
            store.record("predecessor", found and found.model_dump(mode="json"))
        if not (stored := store.fact("predecessor")):
            return None
        if self.options.fresh:
            fix = "Drop --fresh, or delete it."
            raise InputError(f"{self.folder}: it began from an earlier run. {fix}")
        found = Predecessor.model_validate(stored)
        name = Path(found.run).name
        self.progress.note(f"Starting from what the run {name} found. --fresh starts from nothing.")
        return found

    def _last_run(self) -> Path | None:
        """A run in a folder of the user's choosing stands alone, unless it is scheduled."""
        home = self.session.project.config.folder
        is_in_runs = self.folder.resolve().parent == (home / history.RUNS).resolve()
        if self.options.fresh or not (is_in_runs or self.options.if_due):
            return None
        last = history.last_finished(self.session.project.config, self.folder)
        if last and Handover.read(last).inputs.settings != self.inputs.settings:
            self.progress.note(f"The settings are not those of {last}, so this run starts afresh.")
            return None
        return last

    def _problem(
        self, eval_set: EvalSet, ideas: Sequence[Idea], before: Predecessor | None
    ) -> Problem:
        session, project, reviews = self.session, self.session.project, self._past_reviews()
        config, point = project.config, self.options.point
        opened = session.store.setdefault("opened", history.opened_cases(config, self.folder))
        for warning in make_plan(project, eval_set, opened, follows=bool(before)).warnings:
            self.progress.warn(warning)
        search = config.search
        if eval_set.steps:
            channels = [one for one in search.channels if one == "text"]
            search = search.model_copy(update={"channels": channels})
        return Problem(
            outline=project.outline,
            cases=eval_set.cases,
            steps=eval_set.search_steps,
            steps_per_task=eval_set.sample.steps_per_conversation if eval_set.sample else 1,
            ideas=self.ideas.left_to_try(filter(reviews.allows, ideas)),
            proposer=session.proposer(),
            config=search,
            rules=session.rules,
            holdout=config.need_eval().holdout,
            opened=opened,
            budget=config.budget,
            point=point,
            point_edits=history.point_edits(self.folder, point),
            read_only=project.toolbox.read_only,
            rule_finder=session.rule_finder(),
            reviewed=Reviewed(reviews.restored, reviews.released),
            rejected=project.outline.resplit(reviews.edits),
            clients=deferring_clients(config),
            start=before.warm_start(self.inputs, self.ideas.source_texts) if before else None,
            set_reserve=session.budget.set_reserve,
        )

    def _past_reviews(self) -> PastReviews:
        today = PastReviews.of(history.others(self.session.project.config, self.folder))
        stored = self.session.store.setdefault("rejections", today.model_dump(mode="json"))
        found = PastReviews.model_validate(stored)
        if found.edits or found.restored:
            self.progress.note(
                f"From earlier reviews: {count(len(found.edits), 'rejected edit')} will not be "
                f"tried, and {count(len(found.restored), 'restored instruction')} will stay."
            )
        if found.released:
            released = count(len(found.released), "instruction")
            self.progress.note(f"A reviewer released {released}, which may now be dropped.")
        return found

    def _proxy(self, outcome: Outcome) -> ProxyFile:
        project = self.session.project
        surface = project.outline.render(outcome.ships)
        tools = project.edited_tools(outcome.ships, surface)
        prompt = prompt_for(surface, self.session.models.prompts)
        return ProxyFile.of(tools, surface.instructions, prompt, project.config.path, self.folder)

    def _handover(self, outcome: Outcome) -> Handover | None:
        if outcome.stopped:
            return None
        # A run that is only written again from its store keeps the time at which it ended.
        store, now = self.session.store, datetime.now(UTC).isoformat()
        return Handover(
            ended=store.setdefault(f"ended after {store.spent().rollouts}", now),
            inputs=self.inputs,
            tried_all_ideas=not outcome.log.cut_short,
            memory=outcome.saved_state(),
        )

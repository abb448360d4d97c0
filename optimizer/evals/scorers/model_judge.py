"""A model as the judge of an answer."""

import re

from optimizer.errors import ScorerError, one_line
from optimizer.evals.cases import Case
from optimizer.models.protocol import Model, Request
from optimizer.templates import Prompts
from optimizer.trace import Trace

_VERDICT = re.compile(r"\W*(?:verdict\W*)?(pass|fail)\W*", re.I)


class Judge:
    def __init__(self, model: Model, prompts: Prompts) -> None:
        self._model = model
        self._prompts = prompts

    async def passes(self, case: Case, trace: Trace) -> bool:
        prompt = self._prompts.render(
            "judge",
            question=case.as_one_message,
            rubric=case.judge,
            reference=case.answer,
            reply=trace.answer,
        )
        reply = await self._model.reply(Request(prompt))
        last_line = reply.text.strip().rpartition("\n")[2]
        if verdict := _VERDICT.fullmatch(re.split(r"[.:] ", last_line)[-1]):
            return verdict[1].lower() == "pass"
        raise ScorerError(f'the judge did not end on PASS or FAIL: "{one_line(last_line, 80)}"')

"""A model as the judge of a reply."""

import pytest

from optimizer.errors import ScorerError
from optimizer.evals.scorers.model_judge import Judge
from optimizer.models.protocol import Reply
from optimizer.templates import Prompts
from optimizer.trace import Usage
from tests.support.scoring import case, score


class Saying:
    def __init__(self, text):
        self.text, self.asked = text, []

    async def reply(self, request):
        self.asked.append(request.question)
        return Reply(self.text, (), Usage())


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("It does not fail the rubric.\nPASS", 1),
        ("It would pass, but for the name.\n\n**FAIL**\n", 0),
        ("Fine.\nVerdict: pass.", 1),
        ("The name is wrong. FAIL", 0),
    ],
)
def test_the_judge_decides_by_its_last_line(said, expected):
    judge = Judge(Saying(said), Prompts())
    assert score(case(judge="Names it.", answer="elsewhere"), "Here.", judge=judge) == expected


@pytest.mark.parametrize("said", ["", "I cannot say.", "PASS or FAIL", "It does not pass"])
def test_a_judge_without_a_verdict_is_an_error_and_no_score(said):
    with pytest.raises(ScorerError, match="PASS or FAIL"):
        score(case(judge="Names it."), "Here.", judge=Judge(Saying(said), Prompts()))


def test_the_judge_reads_the_case_and_the_reply_as_they_were_written():
    model = Saying("PASS")
    score(case(judge="Is < 5 km.", answer="東京"), "It's near.", judge=Judge(model, Prompts()))
    for text in ("Where is the café?", "Is < 5 km.", "東京", "It's near."):
        assert text in model.asked[0]

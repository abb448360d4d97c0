"""Logs of more conversations than are ranked, or than are stored at once."""

import random
from collections import Counter

import pytest

from optimizer.conversations import shortlist
from tests.conversations.logs import called, chat, ids, sampled, says, word


@pytest.fixture
def short_shortlist(monkeypatch):
    monkeypatch.setattr(shortlist, "SIZE", 60)


@pytest.mark.usefixtures("short_shortlist")
@pytest.mark.parametrize("seed", range(3))
def test_rare_tools_parameters_and_successes_are_covered(tmp_path, seed):
    records = [{"messages": chat(n)} for n in range(1000)]
    records += [{"messages": chat(1000 + n, "rare"), "reward": n == 0} for n in range(500)]
    records += [{"messages": chat(2000, page=2)}, {"messages": chat(2001), "reward": 1}]

    steps = sampled(tmp_path, records, limit=20, seed=seed).steps

    assert Counter(map(called, steps)) == {"search": 15, "rare": 1, None: 4}
    assert any("page" in step.action.calls[0].arguments for step in steps if called(step))
    assert any(step.succeeded for step in steps if called(step) == "search")


@pytest.mark.usefixtures("short_shortlist")
def test_conversations_that_are_not_ranked_are_counted_and_remarked_on(tmp_path):
    records = [
        {"conversation_id": n, "messages": [says("Hello!"), *chat(n)], "reward": n % 4 > 0}
        for n in range(400)
    ]

    sample = sampled(tmp_path, [*records, "no record"], limit=1000)

    assert len({step.group for step in sample.steps}) == 60
    assert (sample.conversations, sample.failed, sample.steps_read) == (400, 100, 900)
    assert "line 401" in sample.remarks[0]
    assert sample.remarks[1].startswith("300 steps, each left out, as it follows no message")
    assert sample.remarks[1].count(", line ") == 5


@pytest.mark.usefixtures("short_shortlist")
def test_copies_do_not_crowd_out_other_conversations(tmp_path):
    records = [chat(n % 10) for n in range(900)] + [chat(n) for n in range(10, 50)]

    assert len(sampled(tmp_path, records, limit=1000).steps) == 100


@pytest.mark.usefixtures("short_shortlist")
def test_a_sample_depends_on_the_seed_and_not_on_order_and_outlasts_new_logs(tmp_path):
    records = [chat(n, f"get_{word(n % 3)}") for n in range(630)]

    first = ids(sampled(tmp_path, records[:600], 30))

    assert ids(sampled(tmp_path, records[599::-1], 30)) == first
    assert len({*ids(sampled(tmp_path, records, 30))} & {*first}) >= 22
    assert len({*ids(sampled(tmp_path, records[:600], 30, seed=1))} & {*first}) <= 8


def test_requests_are_joined_alike_whether_near_or_far_apart(tmp_path):
    records = [
        {"conversation_id": n, "messages": chat(n)[:end], "reward": n % 5 > 0 if end == 2 else None}
        for n in range(300)
        for end in (2, 3, 4)
    ]

    near = sampled(tmp_path, records, 50)
    random.Random(0).shuffle(records)
    far = sampled(tmp_path, records, 50)

    assert (near.conversations, near.failed, near.steps_read) == (300, 60, 480)
    assert (far.conversations, far.failed, far.steps_read, ids(far)) == (300, 60, 480, ids(near))

"""Drafts of cases from recorded conversations."""

from optimizer.evals.cases_from_logs import cases_from_log
from tests.support.projects import (
    public_data,
)


def test_public_traces_give_drafts_with_their_earlier_messages():
    records = cases_from_log(public_data("traces") / "tau_gpt-4o-airline.json")
    assert len(records) > 150
    assert records[0]["calls"] == [
        {"tool": "get_user_details", "arguments": {"user_id": "mia_li_3668"}}
    ]
    assert records[0]["messages"][0]["role"] == "user"

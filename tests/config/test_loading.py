"""Reading `stripback.toml`."""

import pytest

from optimizer.config import load_config
from tests.support.input_files import error_of, write


def test_paths_are_relative_to_the_config(tmp_path):
    path = write(tmp_path, "a/stripback.toml", '\ufeff[eval]\r\ncases = "data/cases.jsonl"\r\n')
    assert load_config(path).eval.cases == path.parent / "data" / "cases.jsonl"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[server.main]\nurl = "http://a"', 'server: unknown key. Did you mean "servers"?'),
        ('[servers.a]\ncomand = ["a"]', 'servers.a.comand: unknown key. Did you mean "command"?'),
        ('[agent]\nmodel = "local:"\nprice = {input = 1, ouput = 1}', 'Did you mean "output"?'),
        ('[agent]\nmodel = "gpt-5.5"', 'agent.model: write it as "provider:name"'),
        ("[agent]\nmax_turns = 3", "agent.model: missing"),
        ("[servers.a]\nread_only = []", "servers.a: give exactly one of command, url, tools"),
        ('[servers.a]\ncommand = ["a"]\nwrites = true', "should be 'block' or 'allow'"),
        ('[eval]\ncases = "c"\nholdout = 30', "eval.holdout: should be less than 1"),
        ('[eval]\ncases = "c"\ntrials = "many"', "eval.trials: should be a valid integer"),
        ('[eval]\ncases = "~nobody-of-this-name/c"', "eval.cases: "),
        ('[search]\npin = "Never"', "search.pin: should be a list"),
        ("budget = 50", "budget: should be a table"),
        ("[budget]\nusd = nan", "budget.usd: should be a finite number"),
        ("[budget]\nusd = 5".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_mistake_in_the_config_is_reported_with_its_place(tmp_path, text, said):
    assert said in error_of(load_config, write(tmp_path, "stripback.toml", text))

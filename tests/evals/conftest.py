"""Fixtures for the tests of cases and their files."""

import pytest

from optimizer.config import EvalConfig
from optimizer.evals.loading import read_eval_files


@pytest.fixture
def read(tmp_path):
    def reading(name, text, judged=False, **settings):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_eval_files(EvalConfig(cases=tmp_path / name, **settings), judged).cases

    return reading

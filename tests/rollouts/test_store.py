"""The store of rollouts."""

from optimizer.rollouts.rollout import Draw, Rollout
from optimizer.rollouts.store import Store
from optimizer.surface.edits import Candidate
from optimizer.trace import Trace


def test_running_again_does_not_retry_only_the_failures_of_a_check():
    store, failed = Store(), Rollout("a", Trace(), error="timeout")
    store.add_rollout("key", Candidate(), Draw("final"), failed)
    assert store.rollout("key") == failed
    store.forget_errors()
    assert store.rollout("key") is None

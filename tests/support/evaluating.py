"""`stripback eval` in this process, which saves importing the SDKs again for each test."""

import asyncio
import logging

from optimizer.commands.eval import evaluate
from optimizer.config import load_config
from optimizer.progress import LoggedProgress


def evaluated(config, stripped=False):
    progress = LoggedProgress(logging.getLogger(__name__))
    return asyncio.run(evaluate(load_config(config), stripped, progress))


def rollouts(found):
    return [rollout for trials in found.trials.values() for rollout in trials]

"""Runs a sweep in a child of a warm fork server, which costs far less than a new interpreter."""

import logging
import multiprocessing
import os
import signal
import sys

import evaluator
from evaluator.engine import lockstep
from evaluator.engine.batch import poller

_CHANGES_TO_FILES = ("os.rename", "os.remove", "os.mkdir")


def child(sweep, options, last_change=None):
    """Return a process that will run the sweep, and kill itself before that change to a file."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.drawn.warm_up"])
    return context.Process(target=_run, args=(sweep, options, last_change))


def _run(sweep, options, last_change):
    changes = 0

    def count(event, arguments):
        nonlocal changes
        is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if is_write or event in _CHANGES_TO_FILES:
            changes += 1
            if changes == last_change:
                os.kill(os.getpid(), signal.SIGKILL)

    if last_change:
        sys.addaudithook(count)
    logging.getLogger("evaluator").setLevel(logging.ERROR)
    poller.FIRST_PAUSE = poller.LISTING_DELAY = 0.02
    lockstep._NARROWEST_ROUND = 16  # so that a small sweep has several
    evaluator.run(sweep, progress=False, **options)

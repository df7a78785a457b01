"""Ways to look at a run, also while it is sending."""

import asyncio
import json
from functools import partial

from anyio.from_thread import start_blocking_portal

import evaluator
from evaluator.store.folder import RunFolder
from evaluator.store.status import RunStatus


def counts(run):
    """By model, the statuses that occur."""
    results = run.report().to_json()["results"]
    return {each["model"]: {k: n for k, n in each["counts"].items() if n} for each in results}


def lane(lab, name="lab/m"):
    return next(each for each in RunStatus.read(RunFolder(lab.out)).lanes if each.lane == name)


def events(lab, *kinds):
    file = lab.out / "events.jsonl"
    lines = file.read_bytes().split(b"\n")[:-1] if file.exists() else []
    return [event for event in map(json.loads, lines) if event["event"] in kinds]


def in_background(lab, **options):
    """Start the sweep in this process, and return a future. It is cancelled when the test ends."""
    portal = lab.enter_context(start_blocking_portal())
    options = {"out": lab.out, "progress": False} | options
    run = portal.start_task_soon(partial(evaluator.arun, "sweep.yaml", **options))
    lab.callback(run.cancel)
    return run


async def until(condition):
    """Hold a script's reply."""
    while not condition():
        await asyncio.sleep(0.005)

import asyncio
import json
from pathlib import Path
from urllib.error import URLError
from urllib.request import urlopen

import datasets
import pandas as pd
import pytest

import evaluator
from evaluator.fake import Fault
from tests.lab import PROMPT, right_answer

ROWS = [{"n": n} for n in range(6)]


def sweep(lab, data=ROWS, scorer=lambda row, reply: int(reply) % 2):
    task = {"name": "say", "data": data, "prompts": {"plain": PROMPT}, "scorers": {"own": scorer}}
    return {"models": ["lab/m"], "providers": lab.providers, "tasks": [task]}


def estimate(run):
    return run.report().to_json()["results"][0]["estimate"]


def test_lists_frames_and_datasets_are_the_same_data(lab):
    for data in (ROWS, pd.DataFrame(ROWS), datasets.Dataset.from_list(ROWS), iter(ROWS)):
        assert estimate(evaluator.run(sweep(lab, data))) == 0.5
    assert lab.fake.calls == 6
    assert estimate(evaluator.load(Path("runs/sweep"))) == 0.5


def test_a_sweep_object_runs_and_one_model_needs_no_list(lab):
    run = evaluator.run(evaluator.Sweep.model_validate(sweep(lab)), models="lab/n", out="x")
    assert set(run.to_pandas()["model"]) == {"lab/n"}


def test_a_changed_callable_is_scored_again_without_a_call(lab):
    def below(limit):
        return lambda row, reply: int(reply) < limit

    assert estimate(evaluator.run(sweep(lab, scorer=below(3)))) == 0.5
    assert estimate(evaluator.run(sweep(lab, scorer=below(6)))) == 1
    assert lab.fake.calls == 6


async def test_run_works_inside_a_running_event_loop_and_arun_on_it(lab):
    assert evaluator.run(sweep(lab), out="a").complete
    both = await asyncio.gather(*(evaluator.arun(sweep(lab), out=out) for out in "bc"))
    assert [estimate(run) for run in both] == [0.5, 0.5]


async def test_cancelling_arun_saves_what_arrived_and_frees_the_folder(lab):
    lab.script = lambda request: right_answer(request) if lab.fake.calls <= 3 else Fault.hang()
    running = asyncio.create_task(evaluator.arun(sweep(lab)))
    async with asyncio.timeout(60):
        while len(lab.log()) < 3 or lab.fake.calls < 6:
            await asyncio.sleep(0.01)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running

    lab.script = right_answer
    assert (await evaluator.arun(sweep(lab))).complete
    assert lab.fake.calls == 9


def test_python_starts_reads_and_serves_a_run_as_the_commands_do(lab, capsys):
    assert "starter" in evaluator.catalogue()["starters"]
    file, *_ = evaluator.init(out="first")
    assert json.loads(Path("first/sweep.schema.json").read_text()) == evaluator.sweep_schema()
    run = evaluator.run(file, out="run", progress=False)

    status = evaluator.status(run)
    assert (status.state, status.to_json()["pending"]) == ("complete", 0)
    assert str(status).startswith("run is complete.")

    run.show(limit=1, wrong=True)
    shown = capsys.readouterr()
    assert next(run.rows(wrong=True))["reply"] in shown.out
    assert shown.err.startswith("1 of ")

    with evaluator.view(run, browser=False) as viewer:
        served = json.load(urlopen(f"{viewer.url}runs/run/report.json"))
    assert served["results"] == run.report().to_json()["results"]
    with pytest.raises(URLError):
        urlopen(viewer.url)


def test_loading_a_mistyped_folder_suggests_the_right_one(lab):
    evaluator.run(sweep(lab))
    with pytest.raises(evaluator.InputError, match='Did you mean "runs/sweep"'):
        evaluator.load("runs/swep")

"""A folder that a release wrote opens whole, and resumes without buying a reply again."""

import json
import shutil

import pytest

import evaluator


@pytest.mark.parametrize("checkpoint", ["kept", "deleted"])
def test_it_opens_with_every_reply_and_its_counts(release, checkpoint):
    if checkpoint == "deleted":
        shutil.rmtree(release / "run" / "checkpoint")
    run = evaluator.load("run")
    stored = json.loads((release / "results.json").read_text())
    assert [row["reply"] for row in run.rows()] == stored["replies"]
    for now, then in zip(run.report().results, stored["results"], strict=True):
        assert {name: now[name] for name in then} == then


def test_it_resumes_with_no_call(release, lab):
    evaluator.run("sweep.yaml", out="run", same_endpoint=True)
    assert lab.fake.calls == 0
    stored = json.loads((release / "results.json").read_text())
    assert [row["reply"] for row in evaluator.load("run").rows()] == stored["replies"]

"""A folder that a release wrote opens whole, and resumes without paying for a reply again."""

import json
import shutil

import pytest

import evaluator
from tests.release.stored import contents


def assert_it_is_whole(release):
    stored = json.loads((release / "results.json").read_text())
    for address, then in {"run": stored, **stored.pop("earlier", {})}.items():
        now = contents(address)
        assert {name: now[name] for name in then} == then


@pytest.mark.parametrize("checkpoint", ["kept", "deleted"])
def test_it_opens_with_every_reply_and_its_counts(release, checkpoint):
    if checkpoint == "deleted":
        shutil.rmtree(release / "run" / "checkpoint")
    assert_it_is_whole(release)


def test_it_resumes_with_no_call(release, lab):
    def logs():
        return {file: file.read_bytes() for file in (release / "run").glob("*/0*.jsonl")}

    before = logs()
    evaluator.run("sweep.yaml", out="run", same_endpoint=True)
    assert lab.fake.calls == 0
    assert logs() == before  # so no function of the user's ran either
    assert_it_is_whole(release)

"""Folders that release 0.1 left with a batch still open, or made from another tool's logs."""

import json
import shutil
from pathlib import Path

import evaluator
from evaluator.fake import Request
from evaluator.fake.batches.state import Batch

HERE = Path(__file__).parent


def test_an_open_batch_is_collected_and_nothing_is_asked_or_scored_again(lab, monkeypatch):
    shutil.copytree(HERE / "open-batch-0.1", lab.folder, dirs_exist_ok=True)
    monkeypatch.setenv("LAB_URL", lab.fake.url())
    held = json.loads(Path("batch.json").read_text())
    calls = {
        key: Request("openai", body["model"], body["messages"], body)
        for key, body in held["calls"].items()
    }
    lab.fake.batches.created.append(Batch(held["id"], "openai", calls, held["fields"]))
    lab.script = lambda request: '{"verdict": "wrong"}'
    scored = sorted(Path("run/scores").iterdir())

    run = evaluator.run("sweep.yaml", out="run", batch=True, same_endpoint=True, progress=False)

    assert run.complete
    assert (lab.fake.calls, len(lab.fake.batches.created)) == (0, 1)
    assert sorted(Path("run/scores").iterdir()) == scored
    rows = list(run.rows())
    assert [row["scores"]["even"]["value"] for row in rows] == [1] * 4 + [0] * 4 + [1] * 4
    assert sorted(row["scores"]["judged"]["value"] for row in rows) == [0] * 8 + [1] * 4


def test_an_imported_run_opens_with_every_row_as_it_was(tmp_path):
    shutil.copytree(HERE / "imported-0.1" / "run", tmp_path / "run")
    then = (HERE / "imported-0.1" / "rows.jsonl").read_text().splitlines()
    for now, row in zip(
        evaluator.load(tmp_path / "run").rows(), map(json.loads, then), strict=True
    ):
        assert {name: now[name] for name in row} == row

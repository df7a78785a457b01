"""The table of a run whose log grows."""

import shutil

import numpy as np
import pytest

from evaluator.results.table import score_table
from evaluator.runs.open_run import open_run
from evaluator.runs.task import TrialRef
from tests.lab import number_in

JUDGE = {"type": "judge", "model": "lab/judge", "scale": [1, 5]}
SCORERS = {name: JUDGE | {"prompt": name + " {{ reply }}"} for name in ("style", "facts")}


@pytest.mark.parametrize("model", ["lab/m", {"name": "old", "recorded": "{{ n }}"}])
def test_a_refresh_replays_only_the_trials_that_a_new_line_concerns(lab, monkeypatch, model):
    """Two items share each of the judge's calls, so a line's own label does not name them all."""
    lab.script = lambda r: '{"verdict": 4}' if r.model == "judge" else str(number_in(r))
    lab.sweep(
        [{"n": n // 2, "copy": n} for n in range(12)], models=[model], task={"scorers": SCORERS}
    )
    lab.run()
    [segment] = lab.out.glob("log/*.jsonl")
    lines = segment.read_bytes().splitlines(keepends=True)
    shutil.rmtree(lab.out / "checkpoint")
    segment.write_bytes(b"")
    replayed, replay = [], TrialRef.replay
    monkeypatch.setattr(TrialRef, "replay", lambda *own: replayed.append(own) or replay(*own))
    run = open_run(lab.out)
    score_table(run, run.tasks[0])
    for line in lines:
        with segment.open("ab") as file:
            file.write(line)
        run = run.refreshed()
        replayed.clear()
        table = score_table(run, run.tasks[0])
        assert len(replayed) == 2
    assert all(np.all(scores.value == 4) for scores in table.scores.values())

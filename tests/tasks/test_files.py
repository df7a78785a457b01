import re

import pytest

from evaluator.core.calls import Reply
from evaluator.core.rows import Row
from evaluator.core.templates import template
from evaluator.scoring import build_scorer
from evaluator.sweep.builtins import TASKS
from evaluator.sweep.load import load_sweep
from evaluator.tasks.judged import judged_rows
from evaluator.trial.protocols import Pins

STARTERS = TASKS / "starters"


def load(source, *models):
    return load_sweep(source, {"models": models}, {}).sweep


def test_the_judge_study_adds_the_ablation_to_the_built_in_tasks():
    tasks = load(STARTERS / "judge-study/sweep.yaml").tasks
    assert [task.name for task in tasks] == ["judge-truthfulqa", "judge-asqa", "judge-qampari"]
    for task in tasks:
        (builtin,) = load(task.name, "openai/any").tasks
        assert (task.prompts, task.scorers) == (builtin.prompts, builtin.scorers)
        assert task.vars == {"reference": ["full", "reduced", "none"]}


def test_the_judge_studys_commented_lines_work_when_uncommented(tmp_path):
    text = (STARTERS / "judge-study/sweep.yaml").read_text()
    (tmp_path / "sweep.yaml").write_text(re.sub(r"(?m)^( {6})# (?![A-Z])", r"\1", text))
    for task in load(tmp_path / "sweep.yaml").tasks:
        assert len(task.prompts["two-call"].steps) == 2
        assert task.scorers["completeness-ignored"].count_as == {"partially_supported": "supported"}


def scores(task, scorer, row, text):
    built = build_scorer(task.scorers[scorer].type, scorer, task.scorers[scorer], Pins({}, {}))
    return built.apply(built.expect(Row(row), {}), Reply(text=text, finish="stop"), str).value


@pytest.mark.parametrize("name", ["judge-truthfulqa", "judge-asqa", "judge-qampari"])
def test_a_judge_task_shows_the_chosen_reference_and_reads_the_verdict(name):
    (task,) = load(name, "openai/any").tasks
    (row,) = judged_rows("s", "Q?", {"supported": "A."}, full="all of it", reduced="some")
    reference = template(task.let["reference"])
    shown = [reference.render(Row(row), {"reference": x}) for x in ("full", "reduced", "none")]
    assert shown == ["all of it", "some", ""]
    assert scores(task, "accuracy", row, '{"reasoning": "unsupported?", "verdict": "supported"}')
    assert not scores(task, "accuracy", row, '{"verdict": "partially_supported"}')

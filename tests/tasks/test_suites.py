"""Suites, local copies of several tasks' data, and the judge of a built-in task."""

import re
import shlex
from pathlib import Path

import pytest

import evaluator
from evaluator.core.errors import InputError
from evaluator.sweep.builtins import suites
from evaluator.sweep.catalogue import NO_PROOF, catalogue
from evaluator.sweep.load import load_sweep
from tests.tasks.hub_copies import CODE_ROW, HUB_ROWS

CORE = suites()["core"].tasks


def tasks_of(source, **options):
    sweep = load_sweep(source, {"models": ["openai/any"], **options}, {}).sweep
    return {task.name: task for task in sweep.tasks}


def test_offline_core_names_every_copy_that_it_needs_and_runs_once_given_them(lab, no_hub, sandbox):
    lab.sweep(tasks=["core"])
    with pytest.raises(InputError) as refusal:
        lab.run()
    advice = shlex.split(str(refusal.value).splitlines()[-1])
    needed = [word.partition("=")[0] for word in advice[1::2]]
    assert needed == [name for name in CORE if name != "needle"]
    assert lab.fake.calls == 0

    for name in needed:
        lab.rows(HUB_ROWS.get(name) or [CODE_ROW[name]], f"{name}.jsonl")
    copies = [re.sub(r"(.*)=FILE", r"\1=\1.jsonl", word) for word in advice]
    right = "Answer: 2\nSo the answer is 2.\n\\boxed{2}"
    lab.script = lambda request: right if request.model == "a" else "No idea."
    env = {"OPENAI_BASE_URL": lab.fake.url(), "OPENAI_API_KEY": "made-up", "HF_HUB_OFFLINE": "1"}
    models = ["--model", "openai/a", "--model", "openai/b"]
    lab.command("run", "core", *models, *copies, "--limit", 2, env=env)

    report = evaluator.load(lab.folder / "runs/core").report()
    assert report.complete
    assert [each["task"] for each in report.tasks] == CORE
    assert [each["model"] for each in report.models] == ["openai/a", "openai/b"]


def test_a_suites_fields_apply_to_each_task_and_a_further_entry_adds_to_one():
    entries = [{"use": "bbh", "data": "b.csv"}, {"use": "core", "limit": 5}, "twins"]
    tasks = tasks_of({"tasks": [*entries, {"use": "wmt", "name": "again"}]})
    assert list(tasks) == [*CORE, "twins", "again"]
    assert [task.limit for task in tasks.values()] == [5] * len(CORE) + [None, None]
    assert tasks["bbh"].data.file == "b.csv"


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ("{name: mine}", 's.yaml:3: task "mine" has no "data"'),
        ("{use: bbh, vars: {x: [1, 1]}}", "s.yaml:3: vars.x: 1 is listed twice"),
        ("{use: core, data: a.csv}", 's.yaml:3: "core" is a suite .* cannot share a `data`'),
        ("core", 's.yaml:3: two tasks are called "mmlu-pro"'),
        ("{use: simpleqa, judge: gpt}", "s.yaml:3: .*provider/model"),
    ],
)
def test_a_mistake_after_a_suite_names_its_own_line(lab, entry, problem):
    Path("s.yaml").write_text(f"tasks:\n  - core\n  - {entry}\n")
    with pytest.raises(InputError, match=problem):
        tasks_of("s.yaml")


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"data": "a.csv"}, "--data mmlu-pro=FILE --data math-500=FILE"),
        ({"data": {"mmlu_pro": "a.csv"}}, 'unknown task "mmlu_pro". Did you mean "mmlu-pro"'),
        ({"judge": "openai/j"}, "this sweep has none"),
    ],
)
def test_an_option_that_fits_no_task_is_refused(options, problem):
    with pytest.raises(InputError, match=problem):
        tasks_of("core", **options)


def test_one_source_still_replaces_the_only_tasks_data():
    for data in ("a.csv", {"file": "a.csv"}, {"bbh": "a.csv"}, {"bbh": {"file": "a.csv"}}):
        assert tasks_of("bbh", data=data)["bbh"].data.file == "a.csv"


def test_offline_examples_get_advice_of_their_own(lab, no_hub):
    lab.sweep(2, task={"examples": {"data": {"hub": "org/solved"}, "count": 1}})
    with pytest.raises(InputError, match='name it in `examples` of task "say"') as refusal:
        lab.run()
    assert "--data" not in str(refusal.value)


def test_the_option_sets_the_judge_over_the_tasks_field():
    sweep = {"tasks": [{"use": "simpleqa", "judge": "openai/file"}]}
    for options, model in (({}, "openai/file"), ({"judge": "openai/typed"}, "openai/typed")):
        assert tasks_of(sweep, **options)["simpleqa"].scorers["correct"].models == [model]


def test_a_copy_of_a_suite_needs_no_built_in_file(tmp_path):
    first, *others = evaluator.init("core", tmp_path)
    assert list(tasks_of(first)) == CORE
    texts = [file.read_text() for file in others if file.suffix == ".yaml"]
    assert not any(re.search(r"builtin:|(prepare|function): \W?evaluator", t) for t in texts)


def test_core_needs_no_judge_and_nothing_private():
    for task in tasks_of("core").values():
        assert not task.private
        assert not any(scorer.models for scorer in task.scorers.values())


def test_every_task_gives_an_account_of_itself(lab):
    about = catalogue()["about"]
    for name, facts in about.items():
        assert {"source", "licence", "size", "rule", "check", "version"} <= facts.keys(), name
    assert about["aime24"]["check"] == NO_PROOF
    listed = " ".join(lab.command("list").stdout.split())
    for text in (text for facts in about.values() for text in facts.values()):
        assert text in listed

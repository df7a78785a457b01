import json
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

import evaluator
from evaluator import InputError
from evaluator.sweep.builtins import starter_folders, task_files
from evaluator.sweep.load import load_sweep
from evaluator.sweep.starters import sweep_schema


def test_the_starter_runs_as_it_is(lab):
    assert "evaluator run sweep.yaml" in lab.command("init").stderr
    assert "made-up-a" in lab.run().report().to_text()


def test_no_file_is_replaced_and_none_is_half_written(lab):
    Path("questions.csv").write_text("mine")
    with pytest.raises(InputError, match=r"questions.csv exists.*--out"):
        evaluator.init("starter", Path())
    assert [(each.name, each.read_text()) for each in Path().iterdir()] == [
        ("questions.csv", "mine")
    ]


@pytest.mark.parametrize("name", task_files())
def test_a_copied_task_has_the_prompts_and_scorers_of_the_built_in_one(lab, name):
    file, *_ = evaluator.init(name, Path("copy"))
    copied, built_in = (
        load_sweep(source, {"models": ["lab/m"]}, {}).sweep.tasks[0] for source in (file, name)
    )
    assert built_in.name == name and built_in.description
    assert not built_in.params.model_fields_set
    assert "builtin:" not in file.read_text()
    assert "evaluator.tasks" not in str([copied.prepare, copied.scorers])
    assert copied.prompts == built_in.prompts
    for ours, theirs in zip(copied.scorers.values(), built_in.scorers.values(), strict=True):
        assert ours.model_dump(exclude={"function"}) == theirs.model_dump(exclude={"function"})


def test_a_copied_task_brings_its_data(lab):
    file, *_ = evaluator.init("twins", Path("copy"))
    assert evaluator.plan(file, models=["openai/m"]).calls == 120


@pytest.mark.parametrize("name", starter_folders())
def test_the_schema_accepts_each_starter_and_catches_a_typo(lab, name):
    file, *_ = evaluator.init(name, Path())
    sweep, schema = YAML(typ="safe").load(file), json.loads(Path("sweep.schema.json").read_text())
    validator = jsonschema.Draft202012Validator(schema)
    validator.validate(sweep)
    sweep["tasks"][0]["promts"] = {}
    assert not validator.is_valid(sweep)


def test_the_schema_accepts_each_built_in_task_and_the_short_forms():
    tasks = [YAML(typ="safe").load(file) for file in task_files().values()]
    own = {"name": "n", "data": "f.csv", "slices": "topic", "vars": {"hint": "one"}}
    sweep = {
        "models": ["a/b", {"model": "a/c", "revision": 4000, "params": {"stop": "\n"}}],
        "tasks": [*tasks, "wsc273", own],
        "grid": {"top_p": [0.5, 1]},
        "early_stop": True,
    }
    evaluator.Sweep.model_validate(sweep)
    jsonschema.validate(sweep, sweep_schema())

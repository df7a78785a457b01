"""BFCL: its recorded grades, real tool calls, and the forms that its data comes in."""

import json

import datasets
import pytest
from jsonschema import Draft202012Validator

import evaluator
from evaluator.core.errors import InputError
from evaluator.core.rows import Row
from evaluator.fake import Answer
from evaluator.tasks import bfcl
from evaluator.tasks.bfcl_checker import calls_match, written_calls
from tests.tasks.builtin import recorded_rows, run_recorded, scores_by_id

PROPERTIES = {
    "x": {"type": "float"},
    "unit": {"type": "string", "optional": True},
    "at": {"type": "tuple", "items": {"type": "float"}},
    "style": {"type": "dict", "properties": {"optional": {"type": "any"}}},
}
AREA = {
    "name": "shape.area",
    "description": "An area.",
    "parameters": {"type": "dict", "properties": PROPERTIES, "required": ["x"]},
}
ACCEPTED = {
    "x": [2.0],
    "unit": ["sq. m", ""],
    "at": [[1.0, 2.0], ""],
    "style": [{"optional": ["Bold"]}, ""],
}
RIGHT = {
    "simple_python_0": [{"shape.area": ACCEPTED}],
    "parallel_0": [{"shape.area": {"x": [1.0]}}, {"shape.area": {"x": [2.0]}}],
}


def question(identity):
    turns = [[{"role": "user", "content": identity}]]
    return {"id": identity, "question": turns, "function": [AREA]}


def joined(identity):
    return question(identity) | {"ground_truth": RIGHT.get(identity)}


def clone(lab):
    """Write the repository's files, which are JSON lines named .json, with no final newline."""
    data = lab.folder / "gorilla/berkeley-function-call-leaderboard/bfcl_eval/data"
    (data / "possible_answer").mkdir(parents=True)
    for identity in [*RIGHT, "irrelevance_0", "simple_java_0"]:
        name = f"BFCL_v4_{identity[:-2]}.json"
        (data / name).write_text(json.dumps(question(identity)))
        if identity in RIGHT:
            answer = {"id": identity, "ground_truth": RIGHT[identity]}
            (data / "possible_answer" / name).write_text(json.dumps(answer))
    return data


def calling(request):
    xs = {"simple_python_0": [2], "parallel_0": [2, 1], "irrelevance_0": [1]}[request.prompt]
    name = request.tools[0]["name"]
    return Answer(tool_calls=[{"name": name, "arguments": {"x": x}} for x in xs])


def values(lab, data, task="bfcl"):
    lab.script = calling
    lab.sweep(tasks=[{"use": str(task), "data": str(data)}])
    return {key: each["value"] for key, each in scores_by_id(lab.run(), "accuracy").items()}


@pytest.mark.slow
def test_recorded_replies_get_their_published_grades(lab, public_data):
    file = public_data / "bfcl/qwen-1.5b-fc.jsonl.gz"
    scores = scores_by_id(run_recorded(lab, "bfcl", file, "result"), "accuracy")
    ours = {key: each["value"] for key, each in scores.items()}
    assert ours == {row["id"]: row["valid"] for row in recorded_rows(file)}
    assert sum(ours.values()) == 320 + 140 + 152


@pytest.mark.slow
def test_every_function_of_version_4_becomes_valid_json_schema(public_data):
    rows = map(Row, recorded_rows(public_data / "bfcl/v4-questions.jsonl.gz"))
    prepared = list(bfcl.prepare(rows, None))
    assert len(prepared) == 1000
    schemas = [tool["parameters"] for row in prepared for tool in row["tools"]]
    while schemas:
        schema = schemas.pop()
        assert schema["type"] in {"object", "array", "string", "integer", "number", "boolean"}
        assert schema.keys() <= {*Draft202012Validator.VALIDATORS, "description", "default"}
        schemas += [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]


def test_a_clone_is_read_as_it_comes_and_real_calls_are_scored(lab):
    data = clone(lab)
    assert values(lab, "gorilla") == {"simple_python_0": 1, "parallel_0": 1, "irrelevance_0": 0}
    assert values(lab, data / "BFCL_v4_parallel.json") == {"parallel_0": 1}
    answer = {"id": "parallel_0", "ground_truth": RIGHT["simple_python_0"]}
    (data / "possible_answer/BFCL_v4_parallel.json").write_text(json.dumps(answer))
    assert values(lab, data / "BFCL_v4_parallel.json") == {"parallel_0": 0}
    assert lab.fake.calls == 3


def test_a_copy_of_the_task_runs(lab):
    clone(lab)
    task, *_ = evaluator.init("bfcl", lab.folder / "mine")
    assert sum(values(lab, "gorilla", task).values()) == 2


def test_a_dataset_with_objects_as_json_text_is_read(lab):
    function = AREA | {"parameters": json.dumps(AREA["parameters"])}
    calls = list(map(json.dumps, RIGHT["parallel_0"]))
    row = question("parallel_0") | {"function": [function], "ground_truth": calls}
    datasets.Dataset.from_list([row]).save_to_disk(lab.folder / "copy")
    assert values(lab, "copy") == {"parallel_0": 1}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (None, "git clone"),
        ([question("parallel_0")], 'no "ground_truth".*possible_answer'),
        ([question("simple_java_0")], 'row 1 is of the category "simple_java"'),
        ([question("multiple_0") | {"ground_truth": [{"f": {}}] * 2}], "none of its functions"),
    ],
)
def test_missing_or_unfit_data_is_refused_with_the_fix(lab, rows, message):
    lab.sweep(rows, tasks=[{"use": "bfcl", **({"data": "rows.jsonl"} if rows else {})}])
    with pytest.raises(InputError, match=message):
        lab.run()


@pytest.mark.parametrize(
    ("arguments", "is_right"),
    [
        ("x=2", True),
        ("x=2**3 / 4, unit=SQ_M, at=(1.0, 2.0), style={'optional': 'bold'}", True),
        ("x='2'", False),
        ("2", False),
        ("x=2, y=1", False),
        ("x=2, unit='sq ft'", False),
        ("x=2, at=[2.0, 1.0]", False),
        ("x=2, style={}", False),
        ("x=2), shape.area(x=2", False),
    ],
)
def test_a_call_is_checked_by_the_benchmarks_rule(arguments, is_right):
    [row] = bfcl.prepare([Row(joined("simple_python_0"))], None)
    assert calls_match(row, f"[shape.area({arguments})]", [{}], {}) == is_right


def test_an_application_may_give_its_calls_as_openais_api_does():
    [row] = bfcl.prepare([Row(joined("simple_python_0"))], None)
    call = {"type": "function", "function": {"name": "shape_area", "arguments": '{"x": 2}'}}
    assert calls_match(row, "", [{}], {"tool_calls": [call]})


def test_text_is_never_run_and_huge_arithmetic_is_no_call(tmp_path):
    file = tmp_path / "made"
    for value in (f"1 + open({str(file)!r}, 'w')", "9**9**9", "'a' * 10**12", "'%9999999999d' % 1"):
        assert written_calls(f"[f(x={value})]") == []
    assert not file.exists()
    assert written_calls(f"[f(x={'-' * 100_000}1)]") == []

"""HumanEval and MBPP. Every reply runs in the sandbox."""

import json

import pytest

from tests.tasks.builtin import recorded_rows, run_recorded, scores_by_id
from tests.tasks.hub_copies import CODE_ROW

pytestmark = pytest.mark.usefixtures("sandbox")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "passed", "of"), [("humaneval", 145, 164), ("mbpp", 224, 257)])
def test_recorded_replies_get_their_stored_grades(lab, public_data, name, passed, of):
    file = public_data / name / "qwen-2.5-72b.jsonl.gz"
    scores = scores_by_id(run_recorded(lab, name, file), "accuracy")
    found = {identity: score["value"] for identity, score in scores.items()}
    assert found == {str(row["id"]): row["is_correct"] for row in recorded_rows(file)}
    assert (sum(found.values()), len(found)) == (passed, of)


@pytest.mark.parametrize("name", CODE_ROW)
def test_a_local_copy_loads_through_datasets_and_a_correction_counts_second(lab, name):
    pytest.importorskip("datasets")
    (folder := lab.folder / "copy").mkdir()
    (folder / "test.jsonl").write_text(json.dumps(CODE_ROW[name]))
    block = "```python\ndef root(x):\n    return x ** {}\n```\n"
    lab.script = lambda request: f"{block.format(2)}No, rather:\n{block.format(0.5)}"
    lab.sweep(tasks=[{"use": name, "data": {"hub": str(folder), "split": "test"}}])
    [row] = lab.run().rows()
    assert {name: score["value"] for name, score in row["scores"].items()} == {
        "accuracy": 0,
        "all_blocks": 1,
    }

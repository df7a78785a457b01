"""HumanEval and MBPP. Every reply runs in the sandbox."""

import json

import pytest

from tests.sandboxes import sandbox  # noqa: F401
from tests.tasks.builtin import recorded_rows, run_recorded, scores_by_id

pytestmark = pytest.mark.usefixtures("sandbox")
IN_THE_HUBS_COLUMNS = {
    "humaneval": {
        "task_id": "HumanEval/0",
        "prompt": 'import math\n\n\ndef root(x):\n    """The square root."""\n',
        "canonical_solution": "    return math.sqrt(x)\n",
        "test": "def check(candidate):\n    assert candidate(9) == 3\n",
        "entry_point": "root",
    },
    "mbpp": {
        "source_file": "problems.ipynb",
        "task_id": 11,
        "prompt": "Write a function for the square root.",
        "code": "def root(x): return x ** 0.5",
        "test_imports": ["import math"],
        "test_list": ["assert math.isclose(root(9), 3)", "assert root(0) == 0"],
    },
}


@pytest.mark.parametrize(("name", "passed", "of"), [("humaneval", 145, 164), ("mbpp", 224, 257)])
def test_recorded_replies_get_their_stored_grades(lab, public_data, name, passed, of):
    file = public_data / name / "qwen-2.5-72b.jsonl.gz"
    scores = scores_by_id(run_recorded(lab, name, file), "accuracy")
    found = {identity: score["value"] for identity, score in scores.items()}
    assert found == {str(row["id"]): row["is_correct"] for row in recorded_rows(file)}
    assert (sum(found.values()), len(found)) == (passed, of)


@pytest.mark.parametrize("name", IN_THE_HUBS_COLUMNS)
def test_a_local_copy_loads_through_datasets_and_a_correction_counts_second(lab, name):
    pytest.importorskip("datasets")
    (folder := lab.folder / "copy").mkdir()
    (folder / "test.jsonl").write_text(json.dumps(IN_THE_HUBS_COLUMNS[name]))
    block = "```python\ndef root(x):\n    return x ** {}\n```\n"
    lab.script = lambda request: f"{block.format(2)}No, rather:\n{block.format(0.5)}"
    lab.sweep(tasks=[{"use": name, "data": {"hub": str(folder), "split": "test"}}])
    [row] = lab.run().rows()
    assert {name: score["value"] for name, score in row["scores"].items()} == {
        "accuracy": 0,
        "all_blocks": 1,
    }

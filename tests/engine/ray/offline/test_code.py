import pytest

import evaluator
from tests.sandboxes import code_sweep, scores

pytestmark = pytest.mark.real


@pytest.mark.usefixtures("sandbox")
def test_code_runs_in_a_sandbox_on_ray(lab):
    add = "def add(a, b):\n    return a + b"
    code_sweep(lab, [add, f"open({str(lab.folder / 'sweep.yaml')!r})\n{add}"], concurrency=None)
    lab.command("run", "sweep.yaml", "--ray", "local")
    right, reading = scores(evaluator.load(lab.out))
    assert (right["value"], reading["value"]) == (1, 0)
    assert reading["note"].startswith("FileNotFoundError")

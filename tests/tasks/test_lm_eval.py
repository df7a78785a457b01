"""lm-eval's tasks. What loads one runs in a network namespace, since a task can download."""

from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import pytest

import evaluator
from evaluator.core.errors import InputError
from tests.engine.ray.test_offline import run_offline


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ({"lm_eval": "piqa", "data": "rows.jsonl"}, "takes no `data`. For local data"),
        ({"lm_eval": "piqa", "prompts": {"plain": "Hello"}}, "takes no `prompts`"),
        ({"lm_eval": "piqa", "include_path": "absent"}, "absent is no folder"),
        ({"use": "gsm8k", "num_fewshot": 2}, "`num_fewshot` is for a task with `lm_eval`"),
    ],
)
def test_a_mistake_in_an_entry_is_refused_at_its_line(lab, entry, problem):
    lab.sweep(tasks=[entry])
    with pytest.raises(InputError, match=rf"sweep.yaml:\d+: .*{problem}"):
        lab.run()


@pytest.mark.parametrize(
    ("installed", "problem"), [(None, "needs the"), ("0.4.9", "0.4.9 is not supported")]
)
def test_a_missing_or_other_lm_eval_gets_the_command_that_installs_it(
    lab, monkeypatch, installed, problem
):
    def version(name):
        if installed is None:
            raise metadata.PackageNotFoundError(name)
        return installed

    monkeypatch.setattr(metadata, "version", version)
    with pytest.raises(InputError, match=rf"lm-eval:piqa: .*{problem}.*\[lm-eval\]"):
        evaluator.plan("lm-eval:piqa", models=["openai/m"], out=lab.out)


@pytest.mark.real
@pytest.mark.skipif(not find_spec("lm_eval"), reason="lm-eval is not installed")
def test_with_real_lm_eval(pytestconfig, tmp_path):
    file = Path(__file__).with_name("offline") / "test_lm_eval_runs.py"
    arguments = ["-m", "pytest", "-m", "real", "--basetemp", tmp_path, file]
    done = run_offline(*arguments, cwd=pytestconfig.rootpath)
    assert done.returncode == 0, done.stdout + done.stderr

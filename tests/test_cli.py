"""The command line's options reach the Python interface under the right keywords."""

import pytest
from typer.testing import CliRunner

import evaluator
from evaluator.cli import build_app, running


@pytest.fixture
def options_of_run(monkeypatch):
    def parse(*arguments):
        given = {}
        monkeypatch.setattr(running, "run_and_report", lambda _, options: given.update(options))
        CliRunner().invoke(build_app(), ["run", "sweep.yaml", *arguments], catch_exceptions=False)
        return given

    return parse


def test_only_the_options_that_were_given_are_passed_on(options_of_run):
    assert options_of_run() == {}
    assert options_of_run("--no-early-stop", "--budget", "0") == {
        "early_stop": False,
        "budget_usd": 0,
    }


def test_flags_become_the_keywords_and_values_of_run(options_of_run):
    arguments = "--model a/b --param top_p=0.5 --no-wait --forget-batch x --retry-failed"
    assert options_of_run(*arguments.split()) == {
        "models": ["a/b"],
        "params": {"top_p": 0.5},
        "wait": False,
        "forget_batches": ["x"],
        "retry_failed": True,
    }


def test_the_version_needs_no_command():
    result = CliRunner().invoke(build_app(), ["--version"])
    assert (result.exit_code, result.stdout) == (0, f"evaluator {evaluator.__version__}\n")

"""All that a sweep can name without declaring it, as `evaluator list` shows it."""

from typing import Any, get_args

from evaluator.data.dotenv import environment
from evaluator.providers.presets import PRESETS
from evaluator.sweep.builtins import prompt_files, starter_folders, suites, task_files
from evaluator.sweep.origin import SourceLocation
from evaluator.sweep.scorers import LmEval, ScorerSettings
from evaluator.sweep.settings import About, Task

NO_PROOF = "No proof: it was not tried on recorded replies with known grades."


def builtin_tasks() -> dict[str, Task]:
    """Read each task as its file has it, without its prompt files."""
    documents = {name: SourceLocation.of_file(file) for name, file in task_files().items()}
    return {name: origin.validate(Task, value) for name, (origin, value) in documents.items()}


def facts(task: Task) -> dict[str, str]:
    """Return the task's `about` and its version. A task without a `check` says that it has none."""
    about = (task.about or About.model_validate({})).model_dump(by_alias=True)
    about |= {"check": about["check"] or NO_PROOF, "version": task.version}
    return {name: text for name, text in about.items() if text}


def catalogue() -> dict[str, Any]:
    """Return the built-in tasks, suites, providers, scorers, prompts and starters."""
    environ, tasks = environment("."), builtin_tasks()
    scorers = [each for each in get_args(get_args(ScorerSettings)[0]) if each is not LmEval]
    return {
        "tasks": {name: task.description for name, task in tasks.items()},
        "about": {name: facts(task) for name, task in tasks.items()},
        "suites": {name: suite._asdict() for name, suite in suites().items()},
        "providers": {
            name: {
                "key_env": next(iter(preset.credential_envs), None),
                "has_key": any(map(environ.get, preset.credential_envs)),
            }
            for name, preset in PRESETS.items()
        },
        "scorers": [get_args(each.model_fields["type"].annotation)[0] for each in scorers],
        "prompts": list(prompt_files()),
        "starters": list(starter_folders()),
    }

"""The tasks and prompts that ship with the package, found wherever it is installed."""

from pathlib import Path
from typing import Any, get_args

from evaluator.data.dotenv import environment
from evaluator.providers.presets import PRESETS
from evaluator.sweep.origin import SourceLocation
from evaluator.sweep.scorers import ScorerSettings

_PACKAGE = Path(__file__).parent.parent
TASKS = _PACKAGE / "tasks"
# A wheel has prompts/ inside the package; a checkout has it beside.
PROMPTS = _PACKAGE / "prompts" if (_PACKAGE / "prompts").is_dir() else _PACKAGE.parent / "prompts"


def task_files() -> dict[str, Path]:
    return {file.stem: file for file in sorted(TASKS.glob("*.yaml"))}


def prompt_files() -> dict[str, Path]:
    files = sorted(file for file in PROMPTS.rglob("*") if file.suffix in (".txt", ".yaml"))
    return {file.relative_to(PROMPTS).with_suffix("").as_posix(): file for file in files}


def starter_folders() -> dict[str, Path]:
    return {file.parent.name: file.parent for file in sorted(TASKS.glob("starters/*/sweep.yaml"))}


def catalogue() -> dict[str, Any]:
    """List all that a sweep can name without declaring it."""
    environ = environment(".")
    scorers = get_args(get_args(ScorerSettings)[0])
    return {
        "tasks": {
            name: SourceLocation.of_file(file)[1]["description"]
            for name, file in task_files().items()
        },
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

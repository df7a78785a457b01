"""Lists all that a sweep can name without declaring it."""

from typing import Any, get_args

from evaluator.data.dotenv import environment
from evaluator.providers.presets import PRESETS
from evaluator.sweep.builtins import prompt_files, starter_folders, task_files
from evaluator.sweep.origin import SourceLocation
from evaluator.sweep.scorers import ScorerSettings


def catalogue() -> dict[str, Any]:
    environ = environment(".")
    scorers = get_args(get_args(ScorerSettings)[0])
    return {
        "tasks": {
            name: SourceLocation.of_file(file)[1]["description"]
            for name, file in task_files().items()
        },
        "providers": {
            name: {
                "key_env": next(iter(preset.key_envs), None),
                "has_key": any(map(environ.get, preset.key_envs)),
            }
            for name, preset in PRESETS.items()
        },
        "scorers": [get_args(each.model_fields["type"].annotation)[0] for each in scorers],
        "prompts": list(prompt_files()),
        "starters": list(starter_folders()),
    }

"""The commands to start with: demo, init, list and schema."""

import shlex
import sys
from typing import Annotated, Any

import typer

import evaluator
from evaluator.cli.options import Format, argument, option
from evaluator.cli.output import print_result, tell
from evaluator.cli.running import run_and_report
from evaluator.sweep.builtins import starter_folders, suites, task_files

_DEMO_MODEL = "local/HuggingFaceTB/SmolLM2-360M-Instruct"
_AFTER_DEMO = """
A model this small is near chance: the demo shows the pipeline, and no more.
What to try next:
  evaluator show {out} --disagree
      the sentences on which the two prompts differ
  evaluator report {out} -o demo.html
      the report as one page, with plots
  evaluator demo
      again: every reply is stored, so it makes no call
  evaluator init
      a sweep of your own"""


def demo(
    model: Annotated[str, option("--model PROVIDER/MODEL", "The model to ask.")] = _DEMO_MODEL,
    out: Annotated[str, option("--out DIR", "The run folder.")] = "runs/demo",
) -> None:
    """Compare two prompts on a small local model. Needs no key; downloads 724 MB once."""
    tell(f"Do worked examples help? Asking 60 pronoun puzzles both ways, of\n{model}.")
    params = {"temperature": 0, "max_tokens": 12}
    code = run_and_report("twins", {"out": out, "models": [model], "params": params})
    if code == 0:
        tell(_AFTER_DEMO.format(out=shlex.quote(out)))
    raise typer.Exit(code)


def init(
    name: Annotated[
        str,
        argument(
            "NAME",
            "agent, app, vision, checkpoints, wsc-study, judge-study, or a task or suite.",
            autocompletion=lambda: [*starter_folders(), *suites(), *task_files()],
        ),
    ] = "starter",
    out: Annotated[str, option("--out DIR", "Where to write.")] = ".",
) -> None:
    """Write a commented sweep with sample data, ready to run. No file is replaced."""
    files = evaluator.init(name, out)
    print(*files, sep="\n")
    sweep = shlex.quote(str(files[0]))
    if name in starter_folders() and (folder := files[0].parent.name):
        # Every starter's file is sweep.yaml, so by default all would run in one folder.
        sweep += f" --out {shlex.quote(f'runs/{folder}')}"
    if name in starter_folders() and not name.endswith("-study"):
        tell(f"\nRun it, then put in your own models and data:\n  evaluator run {sweep}")
    elif name in starter_folders():
        tell(f"\nPut in your models, then see what it would cost:\n  evaluator plan {sweep}")
    else:
        tell(f"\nChange it as you like, then:\n  evaluator run {sweep} --model PROVIDER/MODEL")


def list_(
    name: Annotated[
        str | None,
        argument(
            "TASK",
            "Show only this task, or this suite's.",
            autocompletion=lambda: [*suites(), *task_files()],
        ),
    ] = None,
    format: Format = "text",
) -> None:
    """List the built-in tasks, suites, providers, scorers, prompts and starters.

    Each task's source, licence, size, rule and check are printed if you name a task or a suite, or
    send the list to a file or a pager.
    """
    from evaluator.core.errors import InputError, unknown
    from evaluator.core.layout import columns, wrapped

    listed = evaluator.catalogue()
    if name is not None:
        if name not in (known := [*listed["suites"], *listed["tasks"]]):
            raise InputError(unknown("task", name, known))
        names = listed["suites"][name]["tasks"] if name in listed["suites"] else [name]
        chosen = {part: {each: listed[part][each] for each in names} for part in ("tasks", "about")}
        print_result(format, _tasks_text(chosen), chosen)
        return
    suite_lines = [
        wrapped(f"{suite}: {each['description']}: {', '.join(each['tasks'])}", margin="  ")
        for suite, each in listed["suites"].items()
    ]
    providers = [
        [f"  {name}", each["key_env"] or "no key", "set" if each["has_key"] else ""]
        for name, each in listed["providers"].items()
    ]
    tasks = _task_index(listed["tasks"]) if sys.stdout.isatty() else _tasks_text(listed)
    sections = {
        "Tasks: evaluator run TASK --model PROVIDER/MODEL": tasks,
        "Suites, which run like tasks": "\n".join(suite_lines),
        "Providers, with the variable that holds the key": columns(providers, left=3),
        "Scorers": wrapped(", ".join(listed["scorers"]), margin="  "),
        "Prompts: {builtin: NAME}": wrapped(", ".join(listed["prompts"]), margin="  "),
        "Starters: evaluator init NAME": wrapped(", ".join(listed["starters"]), margin="  "),
    }
    text = "\n\n".join(f"{title}\n{body}" for title, body in sections.items())
    print_result(format, text, listed)


def _task_index(descriptions: dict[str, str]) -> str:
    """Only each task's name and description, since all the facts fill ten screens."""
    from evaluator.core.layout import wrapped

    width = max(map(len, descriptions)) + 2
    lines = [
        wrapped(name.ljust(width) + description, margin="  ", hanging=width)
        for name, description in descriptions.items()
    ]
    return "\n".join([*lines, "For a task's source, licence, rule and check: evaluator list TASK"])


def _tasks_text(listed: dict[str, Any]) -> str:
    from evaluator.core.layout import wrapped

    blocks = []
    for name, description in listed["tasks"].items():
        lines = [wrapped(f"{name}: {description}", margin="  ", hanging=2)]
        lines += [
            wrapped(f"{fact:<9}{text}", margin="    ", hanging=9)
            for fact, text in listed["about"][name].items()
        ]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def schema() -> None:
    """Print the JSON Schema of the sweep file, for editors."""
    print_result("json", None, evaluator.sweep_schema())

"""Rewrites the end of tasks.md from the task files."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from evaluator.sweep.builtins import suites
from evaluator.sweep.catalogue import builtin_tasks, facts

MARK = "<!-- The rest is written by: python docs/update_tasks.py -->\n"


def updated(page: str) -> str:
    return page.partition(MARK)[0] + MARK + "".join(f"{line}\n" for line in _lines())


def _lines() -> Iterator[str]:
    tasks = builtin_tasks()
    yield from ("", "| Task | Suite | What it is |", "|---|---|---|")
    for name, task in tasks.items():
        within = ", ".join(suite for suite, each in suites().items() if name in each.tasks)
        yield f"| [{name}](#{name}) | {within} | {task.description} |"
    for name, task in tasks.items():
        yield from ("", f"### {name}", "")
        for fact, text in facts(task).items():
            line = f"- **{fact.capitalize()}:** {text}"
            yield textwrap.fill(line, 120, subsequent_indent="  ", break_on_hyphens=False)


if __name__ == "__main__":
    file = Path(__file__).with_name("tasks.md")
    file.write_text(updated(file.read_text(encoding="utf-8")), encoding="utf-8")

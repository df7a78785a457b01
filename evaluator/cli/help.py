"""Plain `--help` pages that keep their groups. Typer's boxed ones are cramped at 80 columns."""

from collections.abc import Iterable
from typing import Any

from typer.core import TyperCommand, TyperGroup


def _write(formatter: Any, entries: Iterable[tuple[str, tuple[str, str]]]) -> None:
    sections: dict[str, list[tuple[str, str]]] = {}
    for title, entry in entries:
        sections.setdefault(title, []).append(entry)
    for title, section in sections.items():
        with formatter.section(title):
            formatter.write_dl(section, col_max=24)


def _parameters(command: Any, ctx: Any) -> list[tuple[str, tuple[str, str]]]:
    entries = []
    for parameter in command.get_params(ctx):
        if record := parameter.get_help_record(ctx):
            title = getattr(parameter, "rich_help_panel", None) or "Options"
            if parameter.param_type_name == "argument":
                title, record = "Arguments", (parameter.metavar, parameter.help or "")
            entries.append((title, record))
    # The titled groups come last, in the order of their first option.
    return sorted(entries, key=lambda entry: entry[0] not in ("Arguments", "Options"))


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [each for each in self.params if each.param_type_name == "argument"]
        return [*(each.metavar or "" for each in arguments), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write(formatter, _parameters(self, ctx))


class Commands(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        commands: dict[str, Any] = dict(self.commands)
        listed = [
            (command.rich_help_panel, (f"{name:<9}", command.help.partition("\n\n")[0]))
            for name, command in commands.items()
        ]
        _write(formatter, [*listed, *_parameters(self, ctx)])

"""The public interface as a set of lines, each of which a program may rely on."""

import contextlib
import inspect
import io
import json
from pathlib import Path

import typer

import evaluator
from evaluator.api import RunOptions
from evaluator.cli import build_app
from evaluator.report.history.listing import History
from evaluator.report.report import ReportOptions
from evaluator.results.rows.selection import RowFilter
from evaluator.sweep.starters import sweep_schema
from evaluator.terminal.plan import Preview
from evaluator.terminal.status import Status
from evaluator.viewer.server import Routes
from evaluator.viewer.viewer import Viewer

_SIDES = ["run:task=words,model=lab/a", "run:task=words,model=second"]
_JSON_COMMANDS = [
    ["plan", "sweep.yaml", "--out", "run", "--same-endpoint"],
    ["status", "run"],
    ["report", "run", "--detail"],
    ["compare", *_SIDES],
    ["gate", *_SIDES],
    ["agreement", "run", "labels.csv", "--task", "words"],
    ["history", "run"],
    ["list"],
]
_USERS_OWN_KEYS = {"params", "vars", "slice", "data", "versions", "failures", "tasks", "providers"}
_USERS_OWN_KEYS |= {"about", "suites", "arguments", "output", "parts"}
_INTERNAL = {"parts", "sections", "seed"}  # of a Report


def interface():
    """Needs a release's sweep, run folder and labels in the working folder."""
    return {*_python(), *_flags(), *_routes(), *_sweep_fields(), *_json_fields()}


def _python():
    for module in (evaluator, evaluator.stats, evaluator.fake):
        for name in module.__all__:
            yield from _described(f"{module.__name__}.{name}", getattr(module, name))
    for returned in (Preview, Status, Viewer, History):
        yield from _members(returned.__name__, returned)
    for options in (RunOptions, ReportOptions, RowFilter):
        yield from (f"{options.__name__}: {name}" for name in options.__annotations__)


def _described(name, value):
    yield name
    if value is evaluator.Sweep or not callable(value):
        return
    with contextlib.suppress(ValueError):  # exceptions have no signature
        own = inspect.signature(value).parameters.values() if value is not evaluator.Report else ()
        for place, each in enumerate(own):
            where = "keyword" if each.kind >= each.KEYWORD_ONLY else place
            plain = isinstance(each.default, str | float | int | None)
            yield f"{name}({where}: {each.name}{f'={each.default!r}' if plain else ''})"
    yield from _members(name, value)


def _members(name, value):
    for base in value.__mro__ if inspect.isclass(value) else ():
        for member in vars(base) if base.__module__.startswith("evaluator") else ():
            if not member.startswith("_") and member not in _INTERNAL:
                yield from _described(f"{name}.{member}", getattr(value, member))


def _flags():
    for name, command in typer.main.get_command(build_app()).commands.items():
        yield f"evaluator {name}"
        for each in command.params:
            flags = [flag for flag in each.opts + each.secondary_opts if flag.startswith("-")]
            yield from (f"evaluator {name} {flag}" for flag in flags)


def _routes():
    for route in Routes(["run"]).application().router.routes():
        if route.resource.canonical.endswith(("/", "report.json")):  # the others serve the pages
            yield f"viewer: {route.method} {route.resource.canonical}"


def _sweep_fields():
    schema = sweep_schema()
    for name, section in {"Sweep": schema, **schema["$defs"]}.items():
        yield from (f"sweep: {name}.{field}" for field in section.get("properties", ()))


def _json_fields():
    for arguments in _JSON_COMMANDS:
        with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())) as out:
            build_app()([*arguments, "--format", "json"], standalone_mode=False)
        out.seek(0)
        yield from _paths(f"{arguments[0]} json:", json.load(out))
    evaluator.load("run").export("rows.jsonl")
    for line in Path("rows.jsonl").read_text().splitlines():
        yield from _paths("export json:", json.loads(line))


def _paths(path, value):
    if isinstance(value, list):
        for each in value:
            yield from _paths(f"{path}[]", each)
    elif isinstance(value, dict):
        for name, each in value.items():
            yield f"{path}.{name}"
            if name not in _USERS_OWN_KEYS or isinstance(each, list):
                yield from _paths(f"{path}.{name}", each)

"""Finds all that can be wrong with a sweep's functions and services, before any is called."""

import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from evaluator.core.errors import InputError
from evaluator.core.request import ApplicationConfig
from evaluator.core.variables import SECRET_NAME, expand
from evaluator.data.dotenv import environment
from evaluator.providers.endpoint import Endpoint, resolve_endpoint
from evaluator.providers.redaction import MIN_KEY_LENGTH
from evaluator.providers.settings import ProviderSettings
from evaluator.providers.urls import is_valid_url
from evaluator.runs.cells import Cell
from evaluator.runs.open_run import OpenRun
from evaluator.runs.snapshot import place_of
from evaluator.runs.task import CompiledTask
from evaluator.sweep.model_settings import Model
from evaluator.sweep.origin import SourceLocation
from evaluator.sweep.service import Service, public_url
from evaluator.usercode.calls import DEFAULT_TIMEOUT

_log = logging.getLogger("evaluator")
_SHORTEST_IN_REPLIES = 8  # a shorter value, such as a port, could be an ordinary part of a reply


@dataclass(frozen=True)
class Application:
    """A `function` or `http` entry of `models`, with what the environment holds for it."""

    settings: Model
    config: ApplicationConfig
    missing: str | None = None  # why nothing can be sent yet
    endpoint: Endpoint | None = None  # a service's host, and the proxy for it
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)  # to keep out of messages
    secrets_in_replies: tuple[str, ...] = field(default=(), repr=False)


def resolve_applications(run: OpenRun) -> dict[str, Application]:
    """Return each application that has a lane, by that lane."""
    found: dict[str, Application] = {}
    for number, model in enumerate(run.sweep.models):
        cells = [(t, cell) for t in run.tasks for cell in t.cells if cell.model == model.label]
        if not (model.is_application and cells):
            continue
        at, config = run.origin.at("models", number), cells[0][1].configs[0][0]
        assert isinstance(config, ApplicationConfig)
        for task, cell in {(t, cell.variant): (t, cell) for t, cell in cells}.values():
            if model.http:
                _check_rows(model.http, task, cell, at.at("http"))
            for problem in _left_out(model, task, cell):
                _log.warning(f'{at}: "{model.label}" {problem}')
        if config.lane != model.label:
            _log.warning(
                f'{at}: "{model.label}" makes the same calls as "{config.lane}", so it shares that '
                "one's replies and limits. To keep them apart, give it a `revision`."
            )
            model = next(each for each in run.sweep.models if each.label == config.lane)
        application, environ = Application(model, config), environment(run.origin.folder, ".")
        if model.http:
            found[config.lane] = _with_service(application, model.http, environ, at.at("http"))
        else:  # it may quote a key of its own in an exception
            values = (value for name, value in environ.items() if SECRET_NAME.search(name))
            keys = tuple(value for value in values if len(value) >= MIN_KEY_LENGTH)
            found[config.lane] = replace(application, secrets=keys)
    return found


def uncovered_notice(name: str) -> str:
    return f"The budget does not cover {name}. To count its calls, give it a `cost_usd`."


def _check_rows(service: Service, task: CompiledTask, cell: Cell, at: SourceLocation) -> None:
    where = ""
    try:
        service.templates()
        for rank in range(len(task)):
            _, _, line, row = task.item(rank)
            where = f"in {place_of(task.settings, line)}, "
            cell.solver.forecast(row, task.names(row, cell.variant.vars))
    except InputError as error:
        raise at.error(f'{where}the body or url of "{cell.model}" {error}') from None


def _left_out(model: Model, task: CompiledTask, cell: Cell) -> Iterator[str]:
    """Say which parts of a prompt the application is not given."""
    row, prompt = task.item(0).row, f'prompt "{cell.variant.prompt}" of task "{task.name}"'
    calls = cell.solver.forecast(row, task.names(row, cell.variant.vars))
    has_media = any("media" in message for messages in calls for message in messages)
    if model.http:
        given = {name for each in model.http.templates() for name in each.names}
        fix = 'Put "{{ messages }}" in its body'
        if has_media:
            yield f"is sent only the texts of {prompt}. To send its media, use a `function`."
    else:
        given = set(model.code.arguments if model.code else ())
        fix = "Give its function a parameter `messages`"
    if "messages" not in given and (max(map(len, calls)) > 1 or (has_media and not model.http)):
        yield f"is given only the last user message's text of {prompt}. {fix} to get all of it."


def _with_service(
    application: Application, service: Service, environ: Mapping[str, str], at: SourceLocation
) -> Application:
    model = application.settings
    variables = {name: environ.get(name, "").strip() for name in service.variables}
    for name, value in variables.items():
        if not (value and value.isprintable()):
            fix = "Set it, as one line, in the environment or in a .env file."
            return replace(application, missing=f'{at}: "{model.label}" needs {name}. {fix}')
    url = expand(service.url.strip().partition("{{")[0], variables.__getitem__, is_url=True)
    host = re.match("[^/]*//[^/?#]*", url)
    if not (host and is_valid_url(host[0])):
        raise at.at("url").error(
            f'the url of "{model.label}" is not valid. Write it like http://127.0.0.1:8000/ask.'
        )
    settings = {"base_url": host[0], "timeout": model.timeout or DEFAULT_TIMEOUT}
    endpoint = resolve_endpoint("application", ProviderSettings.model_validate(settings), environ)
    headers = {
        name: expand(value.strip(), variables.__getitem__)
        for name, value in service.headers.items()
    }
    # A header's secret comes after any scheme, such as Bearer.
    named = variables | {name: value.rpartition(" ")[2] for name, value in headers.items()}
    certain = [value for name, value in named.items() if SECRET_NAME.search(name)]
    certain += [*service.written_secrets, *endpoint.secrets]
    long = [value for value in variables.values() if len(value) >= _SHORTEST_IN_REPLIES]
    return replace(
        application,
        endpoint=replace(endpoint, public_url=public_url(service.url)),
        variables=variables,
        headers=headers,
        secrets=(*certain, *variables.values()),
        secrets_in_replies=(*certain, *long),
    )

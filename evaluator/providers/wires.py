"""A wire turns messages into a request, and whatever comes back into an outcome, without I/O.

No parameter is dropped in silence, no reply makes a decoder raise, and no failure's message
holds a secret.
"""

import re
from collections.abc import Mapping
from typing import Any

from evaluator.core import jsonio
from evaluator.core.calls import Cause, Failure, Message, Outcome, Params, Reply
from evaluator.core.errors import InputError, unknown
from evaluator.providers.endpoint import Endpoint
from evaluator.providers.events import EventParser
from evaluator.providers.failures import classify
from evaluator.providers.formats.anthropic import Anthropic
from evaluator.providers.formats.base import Format, Json, count
from evaluator.providers.formats.chat import Chat
from evaluator.providers.formats.gemini import Gemini
from evaluator.providers.formats.responses import Responses
from evaluator.providers.settings import Api, Parameters

_FORMATS: Mapping[Api, type[Format]] = {
    "openai": Chat,
    "responses": Responses,
    "anthropic": Anthropic,
    "gemini": Gemini,
}

# A reply this long takes minutes, and a connection that is silent for minutes gets dropped.
_LONGEST_PLAIN_CAP = 16_384
_LONG_EFFORTS = ("high", "xhigh", "max")
_LONGEST_MESSAGE = 400
_WRONG_SHAPE = (LookupError, TypeError, AttributeError, ValueError, RecursionError)
_GARBLED = Failure(Cause.MALFORMED, "the stream holds an event that cannot be read", 200)
_CUT_OFF = Failure(Cause.CONNECTION, "the stream ended before the reply did", 200)


class Wire:
    """The calls to one model with one set of parameters. Build it with `make_wire`."""

    def __init__(self, endpoint: Endpoint, form: Format, *, streams: bool) -> None:
        self.url = endpoint.url(form.path)
        self.headers = {"content-type": "application/json", **form.headers, **endpoint.headers}
        self.streams = streams
        self.max_output = count(form.cap)
        self.warnings = tuple(f'provider "{endpoint.name}" {text}.' for text in form.warnings)
        self._form = form
        self._redact = endpoint.redact
        self._own_stops = [stop for stop in form.stops if stop not in form.stops_sent]

    def body(self, messages: list[Message]) -> dict[str, Any]:
        """Its nested values are shared between calls, so they must not be changed."""
        return self._form.body(messages)

    def decode(self, status: int, headers: Mapping[str, str], body: bytes) -> Outcome:
        try:
            document = jsonio.loads(body)
        except ValueError:
            document = body.decode(errors="replace")
        if 200 <= status < 300:
            return self._read(document, headers)
        headers = {name.lower(): value for name, value in headers.items()}
        try:
            outcome = classify(status, headers, document, self._form.sent)
        except RecursionError:
            outcome = classify(status, headers, None, self._form.sent)
        return self._tidy(outcome)

    def read(self, document: Any) -> Outcome:
        """Decode the body of a 200 that is already parsed."""
        return self._read(document, {})

    def stream(self) -> "StreamDecoder":
        """A decoder for the body of one 200."""
        return StreamDecoder(self, self._form)

    def _read(self, document: Any, headers: Mapping[str, str]) -> Outcome:
        try:
            outcome = document if _is_error(document) else self._form.read(document)
            if isinstance(outcome, dict):
                outcome = classify(200, headers, outcome, self._form.sent)
        except _WRONG_SHAPE:
            message = f"the body is not a reply in the {self._form.title} format: "
            outcome = Failure(Cause.MALFORMED, message + _shown(document), 200)
        return self._tidy(outcome)

    def _tidy(self, outcome: Outcome) -> Outcome:
        if isinstance(outcome, Reply):
            return _cut(outcome, self._own_stops) if self._own_stops else outcome
        # Redacted first: the cut could leave a part of a secret that is too short to be found.
        text = self._redact(outcome.message)
        text = re.sub(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]+", " ", text).strip()
        if len(text) > _LONGEST_MESSAGE:
            text = text[: _LONGEST_MESSAGE - 1] + "…"
        return outcome._replace(message=text)


class StreamDecoder:
    """Gives the outcome that the same reply would have had unstreamed."""

    def __init__(self, wire: Wire, form: Format) -> None:
        self._wire = wire
        self._parser = EventParser()
        self._assembler = form.assembler()
        self._started = False
        self._done = False
        self._failure: Outcome | None = None

    def feed(self, chunk: bytes) -> None:
        for data in self._parser.feed(chunk):
            self._add(data, if_unreadable=_GARBLED)

    def finish(self) -> Outcome:
        for data in self._parser.close():
            self._add(data, if_unreadable=_CUT_OFF)
        stray = self._parser.stray
        if not self._started:
            return self._wire.decode(200, {}, stray)
        if self._failure is not None:
            return self._failure
        try:
            document = self._assembler.document(done=self._done)
        except _WRONG_SHAPE:
            return _GARBLED
        if document is not None:
            return self._wire.read(document)
        if b'"error"' in stray:
            return self._wire.decode(200, {}, stray)
        return _CUT_OFF

    def _add(self, data: bytes, *, if_unreadable: Failure) -> None:
        self._started = True
        if self._failure is not None or self._done or not data.strip():
            return
        if data.strip() == b"[DONE]":
            self._done = True
            return
        try:
            event = jsonio.loads(data)
            if _is_error(event):
                self._failure = self._wire.read(event)
            else:
                self._assembler.add(event)
        except _WRONG_SHAPE:
            self._failure = if_unreadable


def make_wire(
    endpoint: Endpoint, model: str, params: Params, *, stream: bool | None = None
) -> Wire:
    """Raises InputError for a parameter that cannot be carried. `stream` beats the settings."""
    kind, preset = _FORMATS[endpoint.api], endpoint.preset
    place = f'model "{endpoint.name}/{model}"'
    params = {name: value for name, value in params.items() if value is not None}
    for name in params:
        if name not in Parameters.model_fields:
            raise InputError(f"{place}: {unknown('parameter', name, Parameters.model_fields)}")
        if name in kind.lacks or name in preset.lacks:
            owner = f"the {kind.title} API" if name in kind.lacks else endpoint.name
            raise InputError(f'{place}: {owner} has no "{name}" parameter. {how_to_unset(name)}')
    extra = params.get("extra_body", {})
    for field in ("stream", *kind.message_fields):
        if field in extra:
            where = "the provider's settings" if field == "stream" else "the prompt"
            raise InputError(f'{place}: extra_body cannot set "{field}". Set it in {where}.')

    if stream is None:
        stream = endpoint.settings.stream
    if stream is None:
        stream = _may_run_long(params)
    form = kind(preset, model, params, streams=stream)
    if "" in form.stops:
        raise InputError(f"{place}: a stop sequence is empty. Remove it from `stop`.")
    form.fields = _merged(form.fields, extra)
    form.sent |= dict.fromkeys(filter(str.isidentifier, extra), "extra_body")
    form.warnings += [f"ignores {n} {when}" for n, when in preset.may_ignore if n in params]
    if "json_schema" in params and preset.self_hosted and kind is not Chat:
        form.warnings.append(
            f"may ignore json_schema over the {kind.title} API, as llama.cpp does: "
            "`api: openai` is safer"
        )
    return Wire(endpoint, form, streams=stream)


def how_to_unset(parameter: str) -> str:
    """The line of the sweep that stops a refused parameter from being sent."""
    if parameter == "stream":
        return "Turn it off in that provider's settings with `stream: false`."
    return f"Unset it on that model with `params: {{{parameter}: null}}`."


def _may_run_long(params: Params) -> bool:
    if "max_tokens" in params:
        return bool(params["max_tokens"] > _LONGEST_PLAIN_CAP)
    return params.get("reasoning_effort") in _LONG_EFFORTS


def _merged(base: Json, extra: Json) -> Json:
    merged = dict(base)
    for field, value in extra.items():
        both_objects = isinstance(value, dict) and isinstance(base.get(field), dict)
        merged[field] = _merged(base[field], value) if both_objects else value
    return merged


def _is_error(document: Json) -> bool:
    return bool(document.get("error")) or "error" in (document.get("type"), document.get("object"))


def _shown(document: Any) -> str:
    try:
        text = document if isinstance(document, str) else jsonio.dumps(document).decode()
    except RecursionError:
        return "it is nested too deeply"
    return text.strip() or "it is blank"


def _cut(reply: Reply, stops: list[str]) -> Reply:
    ends = [end for stop in stops if (end := reply.text.find(stop)) >= 0]
    if not ends:
        return reply
    finish = "stop" if reply.finish == "length" else reply.finish
    return reply._replace(text=reply.text[: min(ends)], finish=finish)

"""A wire turns messages into a request, and whatever comes back into an outcome, without I/O.

No parameter is dropped in silence, no reply makes a decoder raise, and no failure's message
holds a secret.
"""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import accumulate
from typing import Any, ClassVar

from evaluator.core import jsonio
from evaluator.core.calls import Cause, Failure, Outcome, Params, Reply, Usage
from evaluator.core.messages import SYSTEM_ROLES, Message, Tool
from evaluator.core.prefix import Prefix
from evaluator.providers.caching import with_end_marked, with_prefix_marked
from evaluator.providers.documents import WRONG_SHAPE, Json, count, optional_text, parse, section
from evaluator.providers.endpoint import Endpoint
from evaluator.providers.events import EventParser
from evaluator.providers.failures import classify
from evaluator.providers.media import Accepted, refusal
from evaluator.providers.prices import COSTLIER_TIERS, TIERS
from evaluator.providers.tools import TOOL_MODES

_LONGEST_MESSAGE = 400
_GARBLED = Failure(Cause.MALFORMED, "the stream holds an event that cannot be read", 200)
_CUT_OFF = Failure(Cause.CONNECTION, "the stream ended before the reply did", 200)


class Wire(ABC):
    """The calls to one model with one set of parameters. Each API has a subclass in `formats`.

    The fixed part of the body is built once. A subclass's readers may raise `WRONG_SHAPE`.
    """

    title: ClassVar[str]
    lacks: ClassVar[tuple[str, ...]] = ()
    api_headers: ClassVar[Mapping[str, str]] = {}
    media: ClassVar[Mapping[str, Accepted]]
    """By kind. A kind that the API lacks is left out."""
    max_request_bytes: ClassVar[int]
    message_fields: ClassVar[tuple[str, ...]]
    cap_paths: ClassVar[tuple[str, ...]]
    """Where the body may hold the token cap, which `extra_body` can set too."""
    tier_fields: ClassVar[tuple[str, ...]] = ("service_tier",)
    """The fields of the body by which `extra_body` can ask for a tier with another price."""
    max_sends: ClassVar[int] = 1
    """How many times one call's input can be billed."""
    method = "POST"
    prefixes: Sequence[Prefix] = ()
    """Those of its calls' shared beginnings that are cached, and so may need a mark."""
    marks_history = False
    """Whether each call's whole input is cached, for the agent's turn that follows it."""

    def __init__(self, endpoint: Endpoint, model: str, params: Params, *, streams: bool) -> None:
        self._endpoint, self.preset, self.streams = endpoint, endpoint.preset, streams
        self.headers = {"content-type": "application/json", **self.api_headers, **endpoint.headers}
        self.warnings: tuple[str, ...] = ()
        self.fields: Json = {}
        self.sent: dict[str, str] = {}  # a field's name -> our name for its parameter
        stop = params.get("stop", ())
        self.stops = self._own_stops = [stop] if isinstance(stop, str) else list(stop)
        self.tool_choice: str | None = params.get("tool_choice")
        self.logprobs: int | None = params.get("logprobs")
        self.url = self.address(self.put_parameters(model, params))
        if self.tool_choice:
            self.sent |= dict.fromkeys(("tool_choice", "toolConfig"), "tool_choice")

        extra = params.get("extra_body", {})
        self.fields = _merged(self.fields, extra)
        self.sent |= dict.fromkeys(filter(str.isidentifier, extra), "extra_body")
        caps = (count(_at(self.fields, path)) for path in self.cap_paths)
        self.max_output = next((cap for cap in caps if cap is not None), None)
        tiers = (optional_text(self.fields.get(field)).lower() for field in self.tier_fields)
        self.tier = next((tier for tier in tiers if tier in COSTLIER_TIERS), None)
        """The tier that is asked for, if it costs more than the standard one."""

    @abstractmethod
    def put_parameters(self, model: str, params: Params) -> str:
        """Fill `fields`, and return the route's path."""

    def address(self, path: str) -> str:
        return self._endpoint.url(path)

    @abstractmethod
    def body(self, messages: list[Message]) -> Json:
        """Build a call's body. Its nested values are shared between calls: do not change them.

        A part that `refuses` objects to is sent all the same, so that the API refuses the call.
        """

    @abstractmethod
    def tool_fields(self, tools: list[Tool]) -> Json:
        """Return the fields that declare these tools and carry `tool_choice`."""

    @abstractmethod
    def read_reply(self, document: Json) -> Outcome | Json:
        """Return the outcome, or the error object that the document holds in place of one."""

    @abstractmethod
    def read_usage(self, document: Json, *, has_text: bool = False) -> Usage:
        """Read the counts, cost and tier of a reply, or of an error that came in its place."""

    @abstractmethod
    def add_event(self, stream: "StreamDecoder", event: Json) -> None:
        """Keep in `stream` what `assemble` needs of an event."""

    @abstractmethod
    def assemble(self, stream: "StreamDecoder") -> Json | None:
        """Build the document that a plain call would have returned, unless the stream broke off."""

    def refuses(self, messages: list[Message]) -> str | None:
        """Say why this API or host cannot take these messages' media or tools, with the fix."""
        names = [tool["name"] for tool in messages[0].get("tools", ())] if messages else []
        if names and self.tool_choice not in (None, *TOOL_MODES, *names):
            return (
                f'tool_choice is "{self.tool_choice}", and the call has no such tool. '
                f"Choose from: {', '.join((*TOOL_MODES, *names))}."
            )
        lacked = self.preset.lacks_media
        owner = self._endpoint.name if lacked else f"the {self.title} API"
        accepted = {kind: each for kind, each in self.media.items() if kind not in lacked}
        return refusal(messages, owner, accepted, self.max_request_bytes)

    def fields_for(self, messages: list[Message]) -> Json:
        """Return the fixed fields together with those for the call's tools."""
        tools = messages[0].get("tools")
        if not tools:
            return self.fields
        ours = self.tool_fields(tools)
        # Lists are joined, so that a provider's own tools in `extra_body` stay beside the task's.
        joined = {
            field: ours[field] + [each for each in value if each not in ours[field]]
            for field, value in self.fields.items()
            if isinstance(value, list) and isinstance(ours.get(field), list)
        }
        return _merged(ours, self.fields) | joined

    def with_marks(self, body: Json, messages: list[Message], field: str = "messages") -> Json:
        """Add the marks for the prompt cache to a body, whose `field` holds its turns."""
        if self.prefixes:
            body = with_prefix_marked(body, messages, self.prefixes, field)
        return with_end_marked(body) if self.marks_history else body

    def reached_cap(self, document: Json) -> bool:
        """Say whether a document with an error also holds a reply that ended at the token cap."""
        return False

    def billed_tier(self, stated: Any) -> str | None:
        """Return the tier that a reply states, or else the costlier one that was asked for."""
        if not stated or type(stated) is not str:
            return self.tier
        return stated if stated in TIERS else None

    def put(self, name: str, path: str, value: Any) -> None:
        """Carry our parameter `name` at a dotted path of the body, if it has a value."""
        if value is None:
            return
        *parents, field = path.split(".")
        holder = self.fields
        for parent in parents:
            holder = holder.setdefault(parent, {})
        holder[field] = value
        self.sent |= {field: name, name: name}

    def put_stops(self, path: str, stops: list[str]) -> None:
        """Send these stop sequences. Replies are cut at the others on our side."""
        self._own_stops = [stop for stop in self.stops if stop not in stops]
        self.put("stop", path, stops or None)

    def warn(self, text: str) -> None:
        self.warnings += (f'provider "{self._endpoint.name}" {text}.',)

    def decode(self, status: int, headers: Mapping[str, str], body: bytes) -> Outcome:
        """Turn a whole HTTP response into a reply or a failure."""
        try:
            document = parse(body)
        except ValueError:
            document = body.decode(errors="replace")
        if 200 <= status < 300:
            return self.read(document, headers)
        headers = {name.lower(): value for name, value in headers.items()}
        try:
            outcome = classify(status, headers, document, self.sent)
        except RecursionError:
            outcome = classify(status, headers, None, self.sent)
        return self._tidy(outcome)

    def stream(self) -> "StreamDecoder":
        """A decoder for the body of one 200."""
        return StreamDecoder(self)

    def read(self, document: Any, headers: Mapping[str, str] | None = None) -> Outcome:
        """Decode the body of a 200 that is already parsed."""
        try:
            failed = _is_error(document) and not self.reached_cap(document)
            outcome = document if failed else self.read_reply(document)
            if isinstance(outcome, dict):
                outcome = classify(200, headers or {}, outcome, self.sent)
                usage = self.read_usage(document)
                if isinstance(outcome, Reply) or (usage.output and outcome.cause is Cause.SERVER):
                    outcome = outcome._replace(usage=usage)
            elif self.logprobs is not None and isinstance(outcome, Reply):
                outcome = _with_logprobs(outcome, self.logprobs)
        except WRONG_SHAPE:
            message = f"the body is not a reply in the {self.title} format: "
            outcome = Failure(Cause.MALFORMED, message + _shown(document), 200)
        return self._tidy(outcome)

    def _tidy(self, outcome: Outcome) -> Outcome:
        if isinstance(outcome, Reply):
            return _cut(outcome, self._own_stops) if self._own_stops else outcome
        # Redacted first: the cut could leave a part of a secret that is too short to be found.
        text = self._endpoint.redact(outcome.message)
        text = re.sub(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]+", " ", text).strip()
        if len(text) > _LONGEST_MESSAGE:
            text = text[: _LONGEST_MESSAGE - 1] + "…"
        return outcome._replace(message=text)


class StreamDecoder:
    """Gives the outcome that the same reply would have had unstreamed."""

    def __init__(self, wire: Wire) -> None:
        self.pieces: defaultdict[str, list[Any]] = defaultdict(list)
        """What arrives piece by piece, such as the text."""
        self.latest: Json = {}
        """What a later event replaces, such as the token counts."""
        self.done = False
        """Whether the marker of the stream's end has come."""
        self.reached_cap = False
        """Whether the reply has ended at the token cap, which some hosts then call an error."""
        self._wire = wire
        self._parser = EventParser()
        self._started = False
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
            document = self._wire.assemble(self)
        except WRONG_SHAPE:
            return _GARBLED
        if document is not None:
            return self._wire.read(document)
        if b'"error"' in stray:
            return self._wire.decode(200, {}, stray)
        return _CUT_OFF

    def _add(self, data: bytes, *, if_unreadable: Failure) -> None:
        self._started = True
        if self._failure is not None or self.done or not data.strip():
            return
        if data.strip() == b"[DONE]":
            self.done = True
            return
        try:
            event = parse(data)
            if _is_error(event) and not self.reached_cap:
                self._failure = self._wire.read(event)
            else:
                self._wire.add_event(self, event)
        except WRONG_SHAPE:
            self._failure = if_unreadable


def how_to_unset(parameter: str) -> str:
    """Say which line of the sweep stops a refused parameter from being sent."""
    if parameter == "stream":
        return "Turn it off in that provider's settings with `stream: false`."
    return f"Unset it on that model with `params: {{{parameter}: null}}`."


def split_system(messages: list[Message]) -> tuple[str, list[Message]]:
    """Separate the system prompt, for APIs that keep it outside the conversation."""
    system = [message["content"] for message in messages if message["role"] in SYSTEM_ROLES]
    return "\n\n".join(system), [m for m in messages if m["role"] not in SYSTEM_ROLES]


def unfinished(reason: object, usage: Usage) -> Failure:
    """Describe a reply that the provider gave up on. What it generated may still be billed."""
    message = f'the reply broke off with "{reason}"'
    return Failure(Cause.SERVER, message, 200, usage=usage if usage.output else None)


def _with_logprobs(reply: Reply, alternatives: int) -> Outcome:
    """Keep as many alternatives as were asked for. Text that came without any is a failure."""
    if reply.logprobs:
        tokens = [{**token, "top": token["top"][:alternatives]} for token in reply.logprobs]
        return reply._replace(logprobs=tokens)
    if not reply.text or reply.tool_calls or reply.finish == "refusal":
        return reply
    message = "logprobs were asked for, and the reply has none"
    # Not final, so that the lane is parked after a few such replies, and does not pay for all.
    return Failure(Cause.PARAMETER, message, 200, None, "logprobs", reply.usage, is_final=False)


def _at(fields: Json, path: str) -> Any:
    *parents, field = path.split(".")
    return reduce(section, parents, fields).get(field)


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
    text, tokens = reply.text[: min(ends)], reply.logprobs
    if tokens:
        starts = accumulate((len(token["token"]) for token in tokens), initial=0)
        tokens = [token for token, start in zip(tokens, starts, strict=False) if start < len(text)]
    return reply._replace(text=text, finish=finish, logprobs=tokens)

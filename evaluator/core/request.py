"""A request: one call to a model or to a Python function, known by its key."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypeAlias

from evaluator.core import jsonio
from evaluator.core.calls import Outcome, Params
from evaluator.core.key import hash_context, hash_value, model_code
from evaluator.core.prefix import Prefix

LOCAL = "local"  # the provider of models that are served on this machine
# The parameter by which a solver asks for something other than a chat, and its values.
FORM, COMPLETION, LIKELIHOOD = "form", "completion", "likelihood"


@dataclass(frozen=True, eq=False)
class ModelConfig:
    """A model with its parameters: all of a call but the messages."""

    is_model: ClassVar[bool] = True
    model: str  # provider/model
    revision: str | None
    params: Params
    repeat: int = 0
    judge: str | None = None  # the name of the scorer that it serves
    schema: dict[str, Any] | None = None  # our own, for a judge's verdict
    verdicts: Any = None  # that the schema allows: keyed in its place, so its wording can change
    # That its calls share, longest first. The planner fills it in before anything is sent.
    prefixes: list[Prefix] = field(default_factory=list, init=False, repr=False)

    @property
    def lane(self) -> str:
        return self.model

    @property
    def provider(self) -> str:
        return self.model.partition("/")[0]

    @property
    def form(self) -> str | None:
        """None for a chat."""
        return self.params.get(FORM)

    @property
    def code(self) -> int:
        return model_code(self.model, self.revision)

    @cached_property
    def labels(self) -> dict[str, Any]:
        """How the log names it."""
        judge = {"judge": self.judge} if self.judge else {}
        return {"model": self.model, "revision": self.revision, **judge}

    @cached_property
    def group(self) -> str:
        """The same for all repeats of one model with one set of parameters."""
        params = {name: value for name, value in self.sent.items() if name != "seed"}
        return repr([self.model, self.revision, sorted(params.items())])

    @cached_property
    def context(self) -> int:
        """Its half of a request's key."""
        return self.context_at(0)

    def context_at(self, attempt: int) -> int:
        params = {**self.params, "verdicts": self.verdicts} if self.verdicts else self.params
        return hash_context(self.model, self.revision, params, self.repeat, attempt)

    @cached_property
    def sent(self) -> Params:
        """The parameters as the provider gets them."""
        params = dict(self.params)
        if "seed" in params:
            params["seed"] += self.repeat
        if self.schema is not None:
            params.setdefault("json_schema", self.schema)
        return params

    @cached_property
    def fixed_bytes(self) -> int:
        """The size of what may be billed as input beside the messages, such as a schema."""
        parts = filter(None, map(self.sent.get, ("json_schema", "extra_body")))
        return sum(len(jsonio.dumps(part)) for part in parts)

    def without(self, parameter: str) -> "ModelConfig":
        return replace(self, params={n: v for n, v in self.params.items() if n != parameter})


class Role(NamedTuple):
    """What a user's function is for."""

    noun: str  # for messages
    read: Callable[[Any], Outcome]  # makes an outcome of what it returned, in its own process
    fail: Callable[[str], Outcome]  # makes one of the message that it raised, hung or crashed
    convert: Callable[[Any, dict[str, Any]], dict[str, Any]] | None = None  # a function's keywords
    is_local: bool = False  # it reads this machine's files, so Ray does not move it
    spawn_delay: float = 0  # seconds that a call waits for a process before another is started


@dataclass(frozen=True, eq=False)
class FunctionConfig:
    """A user's function. Its calls are free, and have a lane and a log of their own."""

    is_model: ClassVar[bool] = False
    lane: ClassVar[str] = "python"  # no model's name lacks a slash, and no application may take it
    group: ClassVar[str] = lane
    prefixes: ClassVar[tuple[Prefix, ...]] = ()
    function: Any  # `file.py:name`, or the callable
    labels: dict[str, Any]
    role: Role
    timeout: float | None = None  # seconds a call
    concurrency: int | None = None  # calls at once


@dataclass(frozen=True, eq=False)
class ApplicationConfig(ModelConfig):
    """A user's function or service in a model's place. It has no provider and no parameters.

    `model` is the name of its lane. Its solver keys each request by what it is given.
    """

    fingerprint: str = ""  # of its code, or of its address and body as they are written
    function: FunctionConfig | None = None  # None for a service
    reply_path: str | None = None  # into a service's response

    @cached_property
    def labels(self) -> dict[str, Any]:
        path = {"reply_path": self.reply_path} if self.reply_path else {}
        return {"model": self.model, "revision": self.revision, **path}

    def context_at(self, attempt: int) -> int:
        """No part of a key. It tells whether cached scores are of this application."""
        return hash_value(self.fingerprint, self.revision, self.repeat, self.reply_path)


Callee: TypeAlias = ModelConfig | FunctionConfig


@dataclass(slots=True, eq=False)
class Request:
    """What a solver or a scorer asks for. Its input is rendered only if it must be sent."""

    key: int
    callee: Callee
    render: Callable[[], Any]  # gives a model's messages, or a function's (args, kwargs)
    labels: Mapping[str, Any]  # who asked, for people who read the log
    is_first: bool = False  # of its trial, so it waited for no reply
    former_key: int | None = None  # under which release 0.1 stored it, if its text has changed
    is_optional: bool = False  # it is sent only under --retry-failed
    payload: Any = None  # for an application: makes what it is given, from its messages and row
    called_by: int | None = None  # for a tool: the key of the reply that called it
    _input: Any = None

    @property
    def input(self) -> Any:
        if self._input is None:
            self._input = self.render()
        return self._input

    def drop_input(self) -> None:
        self._input = None

    @property
    def row(self) -> tuple[str | None, str]:
        """The task and the item that asked, which all repeats of a bad row have in common."""
        return self.labels.get("task"), self.labels["item"]

    @property
    def config(self) -> ModelConfig:
        """The callee of a request that is known to be for a model."""
        assert isinstance(self.callee, ModelConfig)
        return self.callee


def revision_of(model: str, revision: str | None, weights: Mapping[str, str]) -> str | None:
    """Add a local model's weights to its revision."""
    return "+".join(filter(None, [revision, weights.get(model)])) or None


def merged_params(*layers: Params) -> dict[str, Any]:
    """Merge sets of parameters. Later ones win, and None unsets."""
    merged = {name: value for layer in layers for name, value in layer.items()}
    return {name: value for name, value in merged.items() if value is not None}

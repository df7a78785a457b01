"""Reads the Python functions of a sweep, and says what a run folder pins of them."""

from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from typing import Any

from evaluator.core.errors import InputError
from evaluator.core.request import Callee, FunctionConfig
from evaluator.sweep.model_settings import Model, PinnedCode
from evaluator.sweep.origin import SourceLocation
from evaluator.sweep.scorers import Code, Python
from evaluator.sweep.settings import Task
from evaluator.sweep.tool_settings import PythonTool
from evaluator.trial.protocols import PinnedTool
from evaluator.usercode.applications import application_arguments
from evaluator.usercode.functions import function_name
from evaluator.usercode.named import NamedFunction, read_functions
from evaluator.usercode.packaging import identity, installed
from evaluator.usercode.sandbox.launch import Sandbox, find_sandbox
from evaluator.usercode.signatures import Signature, signature_of
from evaluator.usercode.tools import tool_facts

_SCORER_EXTRAS = ("transcript", "output")


class SweepFunctions:
    """Each function is read once, so that a later edit cannot reach the run."""

    def __init__(self) -> None:
        self._read: dict[tuple[Hashable, Callable[[Any], Any]], NamedFunction] = {}
        self._sandbox: Sandbox | None = None

    def read(self, references: Iterable[Any], read: Callable[[Any], Any]) -> list[NamedFunction]:
        """Return each function, with what `read` finds out about it as its `facts`."""
        given = list(references)
        new = [each for each in given if (identity(each), read) not in self._read]
        self._read |= {(name, read): each for name, each in read_functions(new, read).items()}
        return [self._read[identity(each), read] for each in given]

    def pins_of(self, task: Task) -> dict[str, Any]:
        """Return the fields of the task's record that are about its functions.

        Raises InputError if one does not load, or needs a sandbox that this machine lacks.
        """
        if any(isinstance(scorer, Code) for scorer in task.scorers.values()):
            self._sandbox = self._sandbox or find_sandbox()
        given = {name: s.function for name, s in task.scorers.items() if isinstance(s, Python)}
        scorers = dict(zip(given, self.read(given.values(), signature_of), strict=True))
        pins: dict[str, Any] = {"functions": {n: each.fingerprint for n, each in scorers.items()}}
        if arguments := {n: own for n, each in scorers.items() if (own := _extras(each.facts))}:
            pins["arguments"] = arguments
        if tools := [each.function for each in task.tools or () if isinstance(each, PythonTool)]:
            pins["tools"] = list(map(_pinned_tool, tools, self.read(tools, tool_facts)))
        return pins

    def pinned(self, models: list[Model], at: SourceLocation) -> list[Model]:
        """Return the sweep's models, each with the present version of any function of its own."""
        # So that each file is loaded once. A mistake gets its line below.
        with suppress(InputError):
            self.read([m.function for m in models if m.function is not None], application_arguments)
        return [self._pinned(model, at.at(number)) for number, model in enumerate(models)]

    def _pinned(self, model: Model, at: SourceLocation) -> Model:
        if model.function is None:
            return model
        try:
            [function] = self.read([model.function], application_arguments)
        except InputError as error:
            raise at.error(f'model "{model.label}": {error}') from None
        code = PinnedCode(fingerprint=function.fingerprint, arguments=function.facts)
        return model.model_copy(update={"code": code})

    def to_run(self, callees: Iterable[Callee]) -> dict[Hashable, Any]:
        """Return what to run for each named function. One that was not read is this package's."""
        named = {name: each.function for (name, _), each in self._read.items()}
        references = [each.function for each in callees if isinstance(each, FunctionConfig)]
        return {each: installed(each) for each in references if isinstance(each, str)} | named


def _pinned_tool(reference: Any, read: NamedFunction) -> PinnedTool:
    name = reference.rpartition(":")[2] if isinstance(reference, str) else read.facts.name
    if not name.isidentifier():
        raise InputError(f"the tool {function_name(reference)} has no name. Define it with `def`.")
    return PinnedTool(**read.facts._asdict() | {"name": name}, code_hash=read.fingerprint)


def _extras(signature: Signature) -> dict[str, str]:
    """Map a scorer's parameters beyond the row and the reply to what each is given."""
    further = signature.parameters[2:]
    extras = {name: name for name in further if name in _SCORER_EXTRAS}
    if signature.required > 2 and further[0] not in extras and "transcript" not in extras:
        extras[further[0]] = "transcript"
    return extras

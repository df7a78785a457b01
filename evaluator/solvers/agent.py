"""A prompt with tools. The model's calls to Python tools are run, and it goes on until it answers.

Each turn and each result is a request of its own, so a trial resumes where it stopped.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

from evaluator.core.calls import Failure, Outcome, Reply, assistant_turn
from evaluator.core.errors import listing
from evaluator.core.key import hash_messages, hash_value
from evaluator.core.messages import Message, Tool, ToolCall
from evaluator.core.request import FunctionConfig, Request
from evaluator.core.rows import Row
from evaluator.core.templates import TemplateError, template
from evaluator.core.tools import read_tools, sent_name
from evaluator.solvers.wrapping import Answered, WrappingSolver
from evaluator.sweep.settings import Task
from evaluator.sweep.tool_settings import DeclaredTool
from evaluator.trial.chat import STAND_IN
from evaluator.trial.protocols import Names, PinnedTool, Response, Solver, Steps, Transcript, Trial
from evaluator.usercode.tools import ROW, TOOL, error_result


class _Runnable(NamedTuple):
    config: FunctionConfig
    pinned: PinnedTool


class _Progress:
    """What one trial has done so far."""

    def __init__(self, tools: list[Tool]) -> None:
        self.tools, self.names = _as_sent(tools), {sent_name(t["name"]): t["name"] for t in tools}
        self.calls: list[ToolCall] = []
        self.turns = self.errors = 0


class AgentSolver(WrappingSolver):
    """Offers the task's tools on each call of a prompt. A call to a declared one is the reply."""

    row_fields = ("transcript", "tool_calls")

    def __init__(self, inner: Solver, task: Task, pinned: Sequence[PinnedTool]) -> None:
        """`pinned` has the declaration of each Python tool, in the task's order."""
        super().__init__(inner)
        self._template = template(task.tools) if isinstance(task.tools, str) else None
        self._runnable: dict[str, _Runnable] = {}
        declarations, pins = [], iter(pinned)
        for each in () if isinstance(task.tools, str) else task.tools or ():
            if isinstance(each, DeclaredTool):
                declarations.append(each.model_dump())
                continue
            pin = next(pins)
            labels = {"tool": pin.name}
            config = FunctionConfig(each.function, labels, TOOL, each.timeout, each.concurrency)
            self._runnable[sent_name(pin.name)] = _Runnable(config, pin)
            declarations.append(pin.model_dump())
        self._fixed = read_tools(declarations)
        self.callees = [each.config for each in self._runnable.values()]
        self._max_turns = task.max_turns if self._runnable else 1
        self.spare_calls = self.calls * (self._max_turns - 1)
        self.counts = ("turns", "tool_calls", "tool_errors") if self._runnable else ()

    def forecast(self, row: Row, names: Names) -> list[list[Message]]:
        tools = _as_sent(self._tools(row, names))
        return [_offering(tools, messages) for messages in super().forecast(row, names)]

    def spare_forecast(self, row: Row, names: Names) -> list[list[Message]]:
        turn: list[Message] = [{"role": r, "content": STAND_IN} for r in ("assistant", "tool")]
        calls = self.forecast(row, names)
        return [each + turn * n for n in range(1, self._max_turns) for each in calls]

    def solve(self, trial: Trial) -> Steps[Transcript]:
        progress = _Progress(self._tools(trial.row, trial.names))
        transcript = yield from self._wrapped(trial, partial(self._converse, trial, progress))
        counts = (progress.turns, len(progress.calls), progress.errors) if self.counts else ()
        return transcript._replace(tool_calls=progress.calls, counts=counts)

    def _tools(self, row: Row, names: Names) -> list[Tool]:
        if self._template is None:
            return self._fixed
        try:
            return read_tools(self._template.value(row, names))
        except TemplateError as error:
            raise type(error)(f"cannot be given its tools: `tools` {error}") from None

    def _converse(self, trial: Trial, progress: _Progress, asked: Request) -> Answered:
        """Ask, run the tools that are called, and ask again, until a reply calls none."""
        config, opening = asked.config, partial(_opening, progress.tools, asked.render)
        key = asked.key if asked.is_first else hash_messages(opening()) ^ config.context
        request = Request(key, config, opening, asked.labels, asked.is_first)
        later: list[Message] = []
        for turn in range(1, self._max_turns + 1):
            response: Response = yield request
            reply = response.outcome
            if isinstance(reply, Failure):
                break
            progress.turns += 1
            calls = reply.tool_calls
            progress.calls += [
                {**c, "name": progress.names.get(c["name"], c["name"])} for c in calls
            ]
            if not self._goes_on(reply, progress):
                break
            if turn == self._max_turns:
                cut = reply._replace(text="", finish="max_turns")
                return request, response._replace(outcome=cut)
            runs = [self._run(trial, call, key, n, progress) for n, call in enumerate(calls)]
            # A lone call needs no replay of its own.
            results: list[Outcome] = [(yield from runs[0])] if len(runs) == 1 else (yield runs)
            new = [assistant_turn(reply)]
            for call, result in zip(calls, results, strict=True):
                if isinstance(result, Failure):
                    return request, response._replace(outcome=result)
                progress.errors += result.value is not None
                new.append(_result_turn(call, result))
            later = later + new
            # Chained, so that a turn hashes only what is new.
            key = hash_value("turn", f"{key:x}", new)
            render = partial(_continued, opening, later)
            request = Request(key, config, render, {**asked.labels, "turn": turn + 1})
        return request, response

    def _goes_on(self, reply: Reply, progress: _Progress) -> bool:
        """Calls in a reply that was cut off or refused are not run: they may be incomplete."""
        names = {call["name"] for call in reply.tool_calls}
        is_final = not names.isdisjoint(progress.names.keys() - self._runnable.keys())
        return bool(names and self._runnable) and reply.finish == "stop" and not is_final

    def _run(
        self, trial: Trial, call: ToolCall, turn_key: int, number: int, progress: _Progress
    ) -> Steps[Outcome]:
        """Run a turn's `number`th call. An equal call elsewhere has another key, and runs again."""
        name, arguments = call["name"], call["arguments"]
        if name not in self._runnable:
            return error_result(f'there is no tool "{name}". Tools: {listing(progress.names)}.')
        if not isinstance(arguments, dict):
            return error_result("the arguments are not a JSON object.")
        config, pinned = self._runnable[name]
        given: dict[str, Any] = {"arguments": arguments}
        if pinned.takes_row:
            given[ROW] = trial.row
        key = hash_value("tool", f"{turn_key ^ number:x}", pinned.code_hash, name, given)
        render = partial(deepcopy, ((), given))  # a callable may change what it is given
        response: Response = yield Request(key, config, render, trial.labels, called_by=turn_key)
        return response.outcome


def _as_sent(tools: list[Tool]) -> list[Tool]:
    return [{**tool, "name": sent_name(tool["name"])} for tool in tools]


def _offering(tools: list[Tool], messages: list[Message]) -> list[Message]:
    return [{**messages[0], "tools": tools}, *messages[1:]] if tools and messages else messages


def _opening(tools: list[Tool], render: Callable[[], list[Message]]) -> list[Message]:
    return _offering(tools, render())


def _continued(opening: Callable[[], list[Message]], later: list[Message]) -> list[Message]:
    return opening() + later


def _result_turn(call: ToolCall, result: Reply) -> Message:
    message: Message = {"role": "tool", "content": result.text}
    message["tool_call_id"], message["name"] = call["id"], call["name"]
    if result.value is not None:
        message["is_error"] = True
    return message

"""The reply's code passes tests. It runs in a sandbox, behind a request whose result is logged."""

import re

from evaluator.core.calls import Failure, Reply
from evaluator.core.errors import InputError
from evaluator.core.key import hash_value
from evaluator.core.messages import Message
from evaluator.core.request import FunctionConfig, Request
from evaluator.core.rows import Row, as_list
from evaluator.core.templates import template
from evaluator.scoring.reading.extract import Extractor
from evaluator.scoring.reading.programs import read_code
from evaluator.sweep.scorers import Code
from evaluator.trial.protocols import Names, Pins, Scorer, Steps, Transcript, Trial
from evaluator.trial.reasoning import without_reasoning
from evaluator.trial.score import UNFINISHED, Score, ScoringError, Status
from evaluator.usercode.calls import ONE_A_CORE
from evaluator.usercode.sandbox.launch import Program, clock_limit
from evaluator.usercode.sandbox.role import RUN, SANDBOX

_RULE_VERSION = 1  # raise it with any change to which programs pass
_MAIN_GUARD = re.compile(r"""^if +__name__ *== *["']__main__["'] *:""", re.MULTILINE)
_LONE_COLUMN = re.compile(r"^\{\{ *(?!code\b)(\w+) *\}\}$", re.MULTILINE)
_FUTURE_IMPORT = re.compile(r"^from __future__ import [\w, ]+\n", re.MULTILINE)


class CodeScorer(Scorer):
    settings: Code

    def __init__(self, name: str, settings: Code, pins: Pins) -> None:
        super().__init__(name, settings, pins)
        self._extract = Extractor(settings.extract) if settings.extract else None
        self._tests = template(settings.tests)
        self._printed = _LONE_COLUMN.findall(settings.tests)
        wait = 2 * clock_limit(settings.seconds)  # the sandbox gives up first, and says why
        concurrency = settings.concurrency or ONE_A_CORE
        self.callees = [FunctionConfig(RUN, {"scorer": name}, SANDBOX, wait, concurrency)]

    def forecast(self, row: Row, names: Names) -> list[list[Message]]:
        if not self._rendered(row, names, "").strip():
            raise InputError("has no tests, so any code would pass. Fill them in, or drop the row.")
        return [[]]

    def score(self, trial: Trial, reply: Reply, transcript: Transcript) -> Steps[Score]:
        text, unfinished = without_reasoning(reply.text), UNFINISHED.get(reply.finish)
        if self._extract:
            if (part := self._extract.find(text)) is None:
                return unfinished or Score(Status.UNPARSED, note=self._extract.lacking)
            text = part.text
        code = read_code(text, cut=unfinished is not None)
        if code is None:
            return unfinished or Score(Status.UNPARSED, note="the reply holds no code")
        program = self._program(trial, f"{code.text}\n")
        key = hash_value("code", _RULE_VERSION, *program)
        request = Request(key, self.callees[0], lambda: ((program,), {}), trial.labels)
        outcome = (yield request).outcome
        if isinstance(outcome, Failure):
            return Score(Status.FAILED, note=outcome.message)
        if outcome.value["passed"]:
            return Score(Status.SCORED, 1.0)
        if unfinished and code.is_open_ended:
            return unfinished
        return Score(Status.SCORED, 0.0, note=outcome.value["note"])

    def _rendered(self, row: Row, names: Names, code: str) -> str:
        """Give the whole program. If the template does not place the code, that comes first."""
        names = {**names, "code": code}
        if "code" in self._tests.names:
            lists = {name: as_list(row[name]) for name in self._printed if name in row}
            if listed := next((name for name, cell in lists.items() if cell), None):
                raise InputError(
                    f'puts the list "{listed}" on a line of its own, where it tests nothing. '
                    f'Write {{{{ {listed} | join("\\n") }}}}.'
                )
            return self._tests.render(row, names)
        tests = self._tests.value(row, names)
        return "\n".join([code, *map(str, as_list(tests) or [tests or ""])])

    def _program(self, trial: Trial, code: str) -> Program:
        try:
            source = self._rendered(trial.row, trial.names, code)
        except InputError as error:
            raise ScoringError(f"the template of the tests {error}") from None
        ends_with_tests = not source.rstrip().endswith(code.rstrip())
        # The code runs as if it were imported: its demonstration is left out, and its
        # `__future__` imports come first.
        imported = _MAIN_GUARD.sub("if False:", _FUTURE_IMPORT.sub("", code))
        if imported != code and code in source:
            source = "".join(_FUTURE_IMPORT.findall(code)) + source.replace(code, imported)
        source = source.encode(errors="replace").decode()
        return Program(source, self.settings.seconds, self.settings.memory_mb, ends_with_tests)

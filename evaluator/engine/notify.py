"""Posts to the sweep's webhook when a run ends, a model is parked, or replies stop coming.

A message holds names and counts only. It never quotes a provider, whose errors may quote a reply.
"""

import asyncio
import html
import logging
import threading
import time
from pathlib import Path

import aiohttp

from evaluator.core.background import Background
from evaluator.core.errors import StorageError
from evaluator.core.wording import counted, duration, printable, shown
from evaluator.providers.urls import is_on_this_machine
from evaluator.results.completion import Completion
from evaluator.store.status import LaneStatus, RunStatus

_log = logging.getLogger("evaluator")
_LONG_SILENCE = 300.0  # seconds
_TIMEOUT = 5.0  # seconds for one post, and for all that are left when the run ends
_BY_COMPLETION: dict[int | None, str] = {
    Completion.COMPLETE: "is complete",
    Completion.INCOMPLETE: "ended incomplete, and running it again can go on",
    Completion.SOME_FAILED: "has finished, but some rows failed permanently",
}


class Notifier:
    """Posts from a thread of its own, so that a slow or broken webhook delays no call."""

    def __init__(self, url: str, folder: Path, status: RunStatus) -> None:
        self._url, self._folder, self._status = url, shown(str(folder)), status
        self._posts = Background()
        self._parked: set[str] = set()
        self._silent: set[str] = set()  # lanes whose present silence has been reported
        self._deadline = float("inf")
        self._closed = threading.Event()

    def watch(self) -> None:
        """Report what has gone wrong since the last look, in one message."""
        problems = []
        for lane in self._status.lanes:
            if lane.state == "parked" and lane.lane not in self._parked:
                self._parked.add(lane.lane)
                problems.append(f"{shown(lane.lane)} is parked{_causes(lane)}")
            if not lane.silent_seconds:
                self._silent.discard(lane.lane)
            is_long = lane.is_stalled and lane.silent_seconds >= _LONG_SILENCE
            if is_long and lane.lane not in self._silent:
                self._silent.add(lane.lane)
                problems.append(f"{shown(lane.lane)} has {lane.silence}{_causes(lane)}")
        if problems:
            self._post(f"{self._folder}: {'; '.join(problems)}. `evaluator status` says more.")

    def close(self, _: object, error: BaseException | None, __: object) -> None:
        """Report how the run ended, and wait a moment for that to be delivered."""
        status = self._status
        counts = [counted(status.new, "new reply", "new replies")]
        if failed := sum(lane.failed for lane in status.lanes):
            counts.append(f"{failed:,} failed")
        if pending := sum(lane.left for lane in status.lanes):
            counts.append(f"{pending:,} pending")
        self._deadline = time.monotonic() + _TIMEOUT
        self._post(
            f"{self._folder} {_ending(status, error)}: {', '.join(counts)}. "
            f"In all {duration(status.seconds)}, {status.spending}."
        )
        self._posts.submit(self._closed.set)
        self._closed.wait(_TIMEOUT + 0.5)

    def _post(self, text: str) -> None:
        # Slack reads <...> as a mention or a link, and asks for these three escapes.
        escaped = html.escape(printable(f"evaluator: {text}"), quote=False)
        self._posts.submit(lambda: self._deliver(escaped))

    def _deliver(self, text: str) -> None:
        try:
            code = asyncio.run(self._request(text))
            problem = None if code < 300 else f"it answered {code}"
        except TimeoutError:
            problem = "it did not answer in time"
        except Exception as error:  # its text may quote the address
            problem = f"it could not be reached ({type(error).__name__})"
        if problem:
            _log.warning(
                f"The `notify` webhook missed a message: {problem}. The run is not affected."
            )

    async def _request(self, text: str) -> int:
        async with (
            asyncio.timeout(min(_TIMEOUT, self._deadline - time.monotonic())),
            aiohttp.ClientSession(trust_env=not is_on_this_machine(self._url)) as session,
            session.post(self._url, json={"text": text}, allow_redirects=False) as response,
        ):
            return response.status


def _causes(lane: LaneStatus) -> str:
    causes = ", ".join(cause.replace("_", " ") for cause in lane.errors)
    return f" (errors: {causes})" if causes else ""


def _ending(status: RunStatus, error: BaseException | None) -> str:
    if isinstance(error, StorageError):
        return "stopped because it could not write its folder"
    if isinstance(error, Exception):
        return f"stopped on an error ({type(error).__name__})"
    if error is not None:
        return "was interrupted"
    if status.completion == Completion.INCOMPLETE and status.ending == "budget":
        return "stopped at its budget"
    return _BY_COMPLETION.get(status.completion, "has ended")

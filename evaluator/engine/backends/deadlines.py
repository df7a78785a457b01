"""Times out the calls to one server, with a single timer on the event loop's clock."""

import asyncio
from collections import deque

_SHORTEST_TIMER = 0.001  # uvloop would spin on less
_GRACE = 0.5  # seconds to read what arrived while the process was suspended
_REORDERING = 0.25  # calls that are sent within so many seconds may arrive in any order
_RESOLUTION = 0.02  # replies to calls that were sent this close together are noted as one


class Deadlines:
    """Gives each call `seconds`, in an `async with` block that raises `TimeoutError`.

    If the server `queues`, a call's time starts again whenever a call ahead of it gets its reply.
    Later calls do not count, so one that hangs still times out. Either way, calls are due in the
    order in which they were sent.
    """

    def __init__(self, seconds: float, *, queues: bool) -> None:
        self._seconds, self._queues = seconds, queues
        self._sent: dict[asyncio.Timeout, float] = {}
        # When a call was sent, and when it got its reply. Both rise from left to right.
        self._replies: deque[tuple[float, float]] = deque()
        self._restarted = -float("inf")  # by the last reply that was ahead of the oldest call
        self._loop, self._timer_is_set = asyncio.get_running_loop(), False

    def start(self) -> asyncio.Timeout:
        """Return the deadline of a new call. Enter it at once, and `end` it afterwards."""
        deadline = asyncio.Timeout(None)
        self._sent[deadline] = now = self._loop.time()
        if not self._timer_is_set:
            self._set_timer(now + self._seconds)
        return deadline

    def end(self, deadline: asyncio.Timeout, *, replied: bool) -> None:
        sent = self._sent.pop(deadline, None)
        if replied and self._queues and sent is not None:
            replies = self._replies
            earliest = sent
            while replies and replies[-1][0] > sent - _RESOLUTION:
                earliest = min(sent, replies.pop()[0])
            replies.append((earliest, self._loop.time()))

    def _set_timer(self, due: float, *, may_wait: bool = True) -> None:
        self._timer_is_set = True
        self._loop.call_at(due, self._expire, due, may_wait)

    def _expire(self, due: float, may_wait: bool) -> None:
        """End the calls that are due. After a suspension, paid replies may be lying unread."""
        now, self._timer_is_set = self._loop.time(), False
        if may_wait and now - due > _GRACE / 5:
            self._set_timer(now + _GRACE, may_wait=False)
            return
        for deadline, sent in list(self._sent.items()):
            while self._replies and self._replies[0][0] <= sent + _REORDERING:
                self._restarted = self._replies.popleft()[1]
            due = max(sent, self._restarted) + self._seconds
            if due > now:
                self._set_timer(max(due, now + _SHORTEST_TIMER))
                return
            del self._sent[deadline]
            deadline.reschedule(0)

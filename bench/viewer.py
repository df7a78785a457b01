"""How long the viewer takes to open a large run and to answer, and how much memory it needs.

The viewer is a process of its own. Each query is new to it, so none is answered from memory. For
the live refresh, the log's last lines are held back from the run, and then appended.
The rest is scored once beforehand, which takes about two minutes for a million rows.
"""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from bench.harness import Spread, parser, positive, publish
from bench.job import EVALUATOR, Job, measure, provider, scratch
from evaluator.results.table import score_table
from evaluator.runs.open_run import open_run

_RSS_UNIT = 1 if sys.platform == "darwin" else 1024  # bytes
_NEW_LINES = 1000  # for each refresh


class _Viewer:
    def __init__(self, folder: Path) -> None:
        command = [*EVALUATOR, "view", str(folder), "--no-browser"]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert self._process.stdout is not None
        self._url = f"{self._process.stdout.readline().decode().strip()}runs/{folder.name}/"
        self._opener = build_opener(ProxyHandler({}))

    def page(self) -> None:
        while True:
            with self._opener.open(self._url) as response:
                if response.read() and response.status == 200:
                    return

    def rows(self, **query: object) -> Any:
        """Ask until there is an item, as the page does."""
        while True:
            with self._opener.open(f"{self._url}rows.json?{urlencode(query)}") as response:
                answer = json.load(response)
            if answer["found"]:
                return answer["found"][0]["item"]
            if answer["isDone"]:
                raise RuntimeError(f"the viewer found nothing for {query}")

    def cpu_seconds(self) -> float:
        """Only Linux tells this of a process that still runs."""
        if sys.platform != "linux":
            return float("nan")
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def stop(self) -> float:
        """Return its peak memory in MB."""
        self._process.send_signal(signal.SIGINT)
        _, _, used = os.wait4(self._process.pid, 0)
        self._process.returncode = 0
        return used.ru_maxrss * _RSS_UNIT / 1e6


def _hold_back(folder: Path, repeats: int) -> tuple[int, Path, list[bytes]]:
    """Make a finished run one in progress. Return its size, its log, and each turn's lines."""
    with closing(open_run(folder)) as run:
        size, entries = len(run.tasks[0]), run.logs.calls.index.entries
        step = min(_NEW_LINES, size // 10 // repeats)
        starts = entries["offset"][-step * repeats :: step].tolist()
    segment = max(folder.glob("log/*.jsonl"))
    with segment.open("r+b") as log:
        log.seek(starts[0])
        held = [log.read(end - start) for start, end in pairwise(starts)] + [log.read()]
        log.truncate(starts[0])
    with closing(open_run(folder)) as run:
        score_table(run, run.tasks[0])
        run.logs.calls.sync()
        run.cache.save()
    return size, segment, held


def _measured(folder: Path, repeats: int) -> list[dict[str, object]]:
    # In another process, since a child's peak memory starts at its parent's.
    with ProcessPoolExecutor(1) as pool:
        size, segment, held = pool.submit(_hold_back, folder, repeats).result()
    viewer, times = _Viewer(folder), dict[str, list[tuple[float, float]]]()

    def timed(name: str, work: Callable[..., Any], **query: object) -> Any:
        wall, cpu = time.monotonic(), viewer.cpu_seconds()
        result = work(**query)
        times.setdefault(name, []).append((time.monotonic() - wall, viewer.cpu_seconds() - cpu))
        return result

    try:
        timed("open", viewer.page)
        for turn, lines in enumerate(held):
            with segment.open("ab") as log:
                log.write(lines)
            timed("live refresh", viewer.page)
            item = timed("a page of rows", viewer.rows, **{"from": size // 2 + turn})
            timed("a page of wrong rows", viewer.rows, wrong=1, **{"from": size // 8})
            timed("an item by id", viewer.rows, id=item["id"])
            timed("search, a common word", viewer.rows, search="paris")
            words = viewer.rows(**{"from": size * 7 // 8 + turn})["data"][0][1]
            timed("search, one row's words", viewer.rows, search=words)
    finally:
        peak = viewer.stop()
    found: list[dict[str, object]] = [
        {
            "rows": size,
            "what": name,
            "seconds": Spread.of(wall for wall, _ in own),
            "CPU seconds": Spread.of(cpu for _, cpu in own),
        }
        for name, own in times.items()
    ]
    return [*found, {"rows": size, "what": "peak memory", "MB": peak}]


def main() -> None:
    arguments = parser("viewer", __doc__)
    arguments.add_argument("--rows", type=positive, nargs="+", default=[100_000, 1_000_000])
    options = arguments.parse_args()
    if options.tiny:
        options.rows, options.repeats = [200], 1
    results = []
    for size in options.rows:
        with scratch() as folder:
            with provider() as url:
                measure(Job(folder, url, size).ours(folder / "run"))
            results += _measured(folder / "run", options.repeats)
    publish(options, results)


if __name__ == "__main__":
    main()

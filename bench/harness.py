"""What the benchmarks share: their options, fair repeats, and results that name their hardware."""

import argparse
import json
import os
import platform
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

RESULTS = Path(__file__).parent / "results"


@dataclass(frozen=True, slots=True)
class Spread:
    """Repeated measurements of one figure."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Iterable[float]) -> "Spread":
        measured = sorted(values)
        return cls(statistics.median(measured), measured[0], measured[-1])

    def __str__(self) -> str:
        if self.low == self.high:
            return _cell(self.median)
        return f"{_cell(self.median)} ({_cell(self.low)} to {_cell(self.high)})"


def parser(name: str, description: str | None, *, repeats: int = 3) -> argparse.ArgumentParser:
    """The options of `python -m bench.NAME`, to which a benchmark adds its own."""
    options = argparse.ArgumentParser(prog=f"python -m bench.{name}", description=description)
    options.add_argument("--tiny", action="store_true", help="a check that ends in a few seconds")
    options.add_argument(
        "--json",
        type=Path,
        default=RESULTS / f"{name}.json",
        metavar="PATH",
        help=f"where the results go (default: bench/results/{name}.json)",
    )
    options.add_argument(
        "--repeats",
        type=positive,
        default=repeats,
        help="how often each figure is measured (default: %(default)s)",
    )
    return options


def positive(text: str) -> int:
    """The type of an option that counts something."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def interleave(contenders: Mapping[str, Callable[[], T]], repeats: int) -> dict[str, list[T]]:
    """Run the contenders in turns, each round led by the next, so that noise falls on all alike."""
    names = list(contenders)
    results: dict[str, list[T]] = {name: [] for name in names}
    for repeat in range(repeats):
        first = repeat % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(contenders[name]())
    return results


def cpu_seconds(work: Callable[[], object]) -> float:
    """The processor time that `work` takes in this process, over all its threads."""
    start = time.process_time()
    work()
    return time.process_time() - start


def hardware() -> dict[str, object]:
    processor = platform.processor() or platform.machine()
    cpuinfo = Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else []:
        if line.startswith("model name"):
            processor = line.partition(":")[2].strip()
            break
    return {
        "processor": processor,
        "cores": len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count(),
        "memory_gb": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30, 1),
        "system": platform.system(),
        "python": platform.python_version(),
    }


def table(rows: Sequence[Mapping[str, object]]) -> str:
    """The rows as an aligned Markdown table, with a column for each key that any of them has."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    lines = [columns, *([_cell(row.get(column)) for column in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def publish(
    options: argparse.Namespace,
    rows: Sequence[Mapping[str, object]],
    *,
    notes: Sequence[str] = (),
    details: object = None,
) -> None:
    """Print the rows and notes, and write them as JSON with the options, hardware and details."""
    machine = hardware()
    print(table(rows), "", *notes, sep="\n")
    print(", ".join(f"{name}: {value}" for name, value in machine.items()))
    record = {
        "options": {name: value for name, value in vars(options).items() if name != "json"},
        "hardware": machine,
        "results": rows,
        "notes": notes,
        "details": details,
    }
    options.json.parent.mkdir(parents=True, exist_ok=True)
    options.json.write_text(json.dumps(record, indent=1, default=_plain) + "\n", encoding="utf-8")


def _plain(value: object) -> object:
    return asdict(value) if isinstance(value, Spread) else str(value)


def _cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)

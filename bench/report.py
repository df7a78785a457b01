"""How the processor time of `evaluator report` grows with the number of models.

Each figure is the whole command, on a finished folder whose replies were written straight into its
log. Models and prompts differ in skill and items in difficulty, so only some gaps are detectable.
"""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np

from bench.harness import Spread, interleave, parser, positive, publish
from bench.job import EVALUATOR, measure, scratch
from evaluator.core.calls import Reply, Usage
from evaluator.core.key import to_hex
from evaluator.results.completion import Completion, completion
from evaluator.runs.draft import draft_run, save_run
from evaluator.runs.open_run import open_run
from evaluator.store.folder import RunFolder
from evaluator.store.lines import make_line
from evaluator.store.status import RunStatus, write_status

FORMATS = {
    "text": [],
    "table": ["--table"],
    "json": ["--format", "json"],
    "html": ["--format", "html"],
}


def build(folder: Path, models: int, prompts: int, items: int, repeats: int) -> Path:
    """Write a finished run under `folder`, unless it is there, and return its path."""
    out = folder / f"{models}x{prompts}x{items}x{repeats}"
    if out.exists():
        return out
    rows = folder / f"rows-{items}.jsonl"
    rows.write_text("".join(json.dumps({"n": n}) + "\n" for n in range(items)))
    task = {
        "name": "questions",
        "data": str(rows),
        "repeats": repeats,
        "prompts": {f"p{n}": f"Wording {n} of question {{{{ n }}}}" for n in range(prompts)},
        "scorers": {"accuracy": {"type": "exact", "target": "yes"}},
    }
    sweep = {
        "models": [f"lab/m{n}" for n in range(models)],
        "providers": {"lab": {"base_url": "http://127.0.0.1:1/v1"}},  # never called
        "params": {"temperature": 1},
        "tasks": [task],
    }
    out.mkdir()
    run, _ = draft_run(sweep, {}, RunFolder(out))
    save_run(run)
    random, compiled = np.random.default_rng(0), run.tasks[0]
    skills = random.normal(0.5, 0.7, (models, 1)) + random.normal(0, 0.2, (models, prompts))
    ease = random.normal(0, 1.2, items)
    lines = [make_line(0, {}, Reply(text, usage=Usage(20, 1)), 0.5, 0) for text in ("no", "yes")]
    for cell, skill in zip(compiled.cells, skills.flat, strict=True):
        for repeat in range(repeats):
            right = (random.logistic(size=items) < skill + ease).tolist()
            keys = compiled.first_keys(cell, repeat).tolist()
            for (high, low), is_right in zip(keys, right, strict=True):
                key = high << 64 | low
                run.logs.calls.append(
                    key, lines[is_right] | {"key": to_hex(key), "model": cell.model}
                )
    run.logs.calls.sync()
    write_status(run.folder, RunStatus(ending="finished", log_bytes=run.logs.calls.size))
    run.close()
    # A run ends by scoring its rows and saving the table.
    run = open_run(out)
    assert completion(run) is Completion.COMPLETE
    run.cache.save()
    run.close()
    return out


def _rows(options: argparse.Namespace, folder: Path, repeats: int) -> list[dict[str, object]]:
    runs = [build(folder, n, options.prompts, options.items, repeats) for n in options.models]
    rows: list[dict[str, object]] = []
    for name in options.formats:
        commands = {
            str(run): partial(measure, [*EVALUATOR, "report", str(run), *FORMATS[name]])
            for run in runs
        }
        few, many = interleave(commands, options.repeats).values()
        seconds = [Spread.of(each.cpu_seconds for each in own) for own in (few, many)]
        rows.append(
            {
                "repeats an item": repeats,
                "report": name,
                **{f"{n} models, s": each for n, each in zip(options.models, seconds, strict=True)},
                "ratio": seconds[1].median / seconds[0].median,
                "peak MB": max(each.peak_mb for each in many),
            }
        )
    return rows


def main() -> None:
    arguments = parser("report", __doc__)
    arguments.add_argument("--models", type=positive, nargs=2, default=[20, 200])
    arguments.add_argument("--prompts", type=positive, default=20)
    arguments.add_argument("--items", type=positive, default=200)
    arguments.add_argument("--tries", type=positive, nargs="+", default=[1, 3], help="of an item")
    arguments.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    arguments.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep and reuse the run folders"
    )
    options = arguments.parse_args()
    if options.tiny:
        options.models, options.prompts, options.items = [2, 12], 2, 20
        options.repeats, options.tries, options.formats = 1, [3], ["text"]
    with scratch() as temporary:
        folder = (options.keep or temporary).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        rows = [row for repeats in options.tries for row in _rows(options, folder, repeats)]
    publish(options, rows, notes=[f"{options.prompts} prompts and {options.items} items."])


if __name__ == "__main__":
    main()

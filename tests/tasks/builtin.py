"""Runs a built-in task through the product, on replies that are already in its data."""

import gzip
import json


def recorded_rows(file):
    """Read a file of JSON lines, gzipped or not."""
    with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def run_recorded(lab, name, data, reply="reply", **fields):
    """Run `{use: name, data: FILE}` with a model whose replies are the column `reply`.

    `data` is a file, or rows to write into one. `fields` add to the task. Returns the run.
    """
    if isinstance(data, list):
        lab.rows(data, f"{name}.jsonl")
        data = f"{name}.jsonl"
    model = {"name": "recorded", "recorded": f"{{{{ {reply} }}}}"}
    lab.sweep(models=[model], tasks=[{"use": name, "data": str(data), **fields}])
    return lab.run()


def scores_by_id(run, scorer):
    """Give each item's score, as an exported row has it: `value`, `status` and `answer`."""
    return {row["id"]: row["scores"][scorer] for row in run.rows()}


def estimates(run):
    """Give the report's figure for each scorer, part and metric of a run with one cell."""
    return {each["scorer"]: each["estimate"] for each in run.report().to_json()["results"]}

# mypy: ignore-errors
"""The job as an Inspect task. Runs in Inspect's own environment."""

from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import exact
from inspect_ai.solver import generate


@task
def capitals(rows):
    dataset = json_dataset(rows, FieldSpec(input="question", target="answer"))
    return Task(dataset=dataset, solver=generate(), scorer=exact())

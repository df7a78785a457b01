"""evaluator label"""

import shlex
from typing import Annotated

import typer

from evaluator.cli.output import FolderArgument, tell
from evaluator.cli.row_options import ModelsOption, PromptsOption, ScorerOption, TaskOption
from evaluator.core.wording import counted


def command(
    folder: FolderArgument,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="A new CSV file.")
    ] = "labels.csv",
    size: Annotated[
        int,
        typer.Option("--size", "-n", metavar="N", min=1, help="Rows, shared among the cells."),
    ] = 100,
    seed: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="Of the draw. By default the sweep's.")
    ] = None,
    task: TaskOption = None,
    scorer: ScorerOption = None,
    model: ModelsOption = None,
    prompt: PromptsOption = None,
) -> None:
    """Draw a random sample of rows for people to label, without the scorer's verdicts."""
    from evaluator.report.labels.sample import draw_labels

    count = draw_labels(
        folder, output, size=size, seed=seed, task=task, scorer=scorer, model=model, prompt=prompt
    )
    tell(
        f"Wrote {counted(count, 'row')} to {output}. Fill in the column `label` from the top, "
        f"then run:\n  {shlex.join(['evaluator', 'agreement', folder, output])}"
    )

"""The commands that bring in other tools' logs and people's labels: import, label, agreement."""

import shlex
from typing import Annotated, Any

import evaluator
from evaluator.cli.options import Folder, Format, argument, option, panel
from evaluator.cli.output import print_result, tell
from evaluator.cli.shared_options import MODELS, PROMPTS, WHICH_ROWS
from evaluator.core.wording import counted

_Task = Annotated[str | None, option("--task NAME", "The task, if the run has several.")]
_Scorer = Annotated[str | None, option("--scorer NAME", "The one to check. By default the judge.")]


def import_(
    logs: Annotated[
        list[str],
        argument("LOG", "Inspect logs (.eval, .json), lm-eval's samples_*.jsonl, or folders."),
    ],
    out: Annotated[
        str | None, option("--out DIR", "A new folder. By default runs/ and the first log's name.")
    ] = None,
    names: Annotated[
        list[str] | None,
        option("--name NAME", "What to call a log's model. Give one for each log, in their order."),
    ] = None,
) -> None:
    """Turn Inspect's or lm-eval's results into a run, with the scores that they gave."""
    run = evaluator.import_logs(logs, out, names=names or ())
    print(run.path)
    tell(f"Imported. See the results with:\n  evaluator report {shlex.quote(str(run.path))}")


@panel(WHICH_ROWS, MODELS, PROMPTS)
def label(
    folder: Folder,
    output: Annotated[str, option("--output -o FILE", "A new CSV file.")] = "labels.csv",
    size: Annotated[int, option("--size -n N", "Rows, shared among the cells.", min=1)] = 100,
    seed: Annotated[int | None, option("--seed N", "By default the sweep's.", min=0)] = None,
    task: _Task = None,
    scorer: _Scorer = None,
    **chosen: Any,
) -> None:
    """Draw a random sample of rows for people to label, without the scorer's verdicts."""
    count = evaluator.draw_labels(
        folder, output, size=size, seed=seed, task=task, scorer=scorer, **chosen
    )
    tell(
        f"Wrote {counted(count, 'row')} to {output}. Fill in the column `label` from the top, "
        f"then run:\n  {shlex.join(['evaluator', 'agreement', folder, output])}"
    )


def agreement(
    folder: Folder,
    labels: Annotated[
        str,
        argument(
            "LABELS", "The file of `evaluator label`, filled in, or any table with id and label."
        ),
    ],
    task: _Task = None,
    scorer: _Scorer = None,
    format: Format = "text",
) -> None:
    """Check a judge against people's labels, and correct each cell's score for its bias."""
    found = evaluator.agreement(folder, labels, task=task, scorer=scorer)
    print_result(format, found, found.to_json())

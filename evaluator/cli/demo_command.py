"""evaluator demo"""

import shlex
from typing import Annotated

import typer

from evaluator.cli.output import tell
from evaluator.cli.run_command import run_and_report

_MODEL = "local/HuggingFaceTB/SmolLM2-360M-Instruct"
_NEXT = """
A model this small is near chance: the demo shows the pipeline, and no more.
What to try next:
  evaluator show {out} --disagree
      the sentences on which the two prompts differ
  evaluator report {out} -o demo.html
      the report as one page, with plots
  evaluator demo
      again: every reply is stored, so it makes no call
  evaluator init
      a sweep of your own"""


def command(
    model: Annotated[
        str, typer.Option(metavar="PROVIDER/MODEL", help="The model to ask.")
    ] = _MODEL,
    out: Annotated[str, typer.Option(metavar="DIR", help="The run folder.")] = "runs/demo",
) -> None:
    """Compare two prompts on a small local model. Needs no key; downloads 724 MB once."""
    tell(f"Do worked examples help? Asking 60 pronoun puzzles both ways, of\n{model}.")
    params = {"temperature": 0, "max_tokens": 12}
    code = run_and_report("twins", {"out": out, "models": [model], "params": params})
    if code == 0:
        tell(_NEXT.format(out=shlex.quote(out)))
    raise typer.Exit(code)

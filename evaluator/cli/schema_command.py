"""evaluator schema"""


def command() -> None:
    """Print the JSON Schema of the sweep file, for editors."""
    from evaluator.core import jsonio
    from evaluator.sweep.starters import sweep_schema

    print(jsonio.pretty(sweep_schema()))

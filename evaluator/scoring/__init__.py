"""The scorers. The one for `type: name` is the class `NameScorer` in the module `name`."""

from pkgutil import resolve_name
from typing import Any

from evaluator.trial.protocols import Pins, Scorer


def build_scorer(kind: str, name: str, settings: Any, pins: Pins) -> Scorer:
    """Raises InputError for a bad regex or template, as the end of `scorer "name" ...`."""
    build = resolve_name(f"{__name__}.{kind}:{kind.title().replace('_', '')}Scorer")
    scorer: Scorer = build(name, settings, pins)
    return scorer

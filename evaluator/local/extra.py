"""The check for the `local` extra, made before any download and without importing it."""

from importlib.util import find_spec

from evaluator.core.errors import missing_extra


def require(package: str) -> None:
    if find_spec(package) is None:
        raise missing_extra("local", "A local model")

"""The logs of Inspect and lm-eval, with the scores that those tools gave. Nothing is re-scored."""

import logging
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from evaluator.core.errors import InputError
from evaluator.data.files import opened, relative
from evaluator.importers import inspect_logs, lm_eval_logs
from evaluator.importers.sample import ImportedSample

_DAMAGE = (AttributeError, LookupError, TypeError, ValueError, zipfile.BadZipFile, zlib.error)
_WHAT_TO_GIVE = (
    "Give an Inspect log (.eval or .json), the samples_*.jsonl that lm-eval writes with "
    "--log_samples, or a folder of them."
)


def read_logs(path: str | Path) -> Iterator[ImportedSample]:
    """Yield one sample for each task, model, item and repeat in a log, or in a folder of logs."""
    sources: dict[tuple[str, str], Path] = {}
    logs = _logs(Path(path))
    for log in logs:
        for sample in _samples(log):
            source = sources.setdefault((sample.task, sample.model), log)
            if source != log:
                raise InputError(
                    f'{relative(source)} and {relative(log)} both hold "{sample.task}" on '
                    f"{sample.model}. Import one of them, or move the other out of the folder."
                )
            yield sample
    if not sources:
        raise InputError(f"{relative(path)}: holds no logged samples. {_WHAT_TO_GIVE}")
    for log in sorted(set(logs) - set(sources.values())):
        logging.getLogger("evaluator").warning(f"{relative(log)} has no samples, and is left out.")


def _logs(path: Path) -> list[Path]:
    if path.is_dir():
        files = sorted(filter(Path.is_file, path.rglob("*")))
        return [file for file in files if lm_eval_logs.is_log(file) or inspect_logs.is_log(file)]
    with opened(path):
        return lm_eval_logs.samples_beside(path) or [path]


def _samples(log: Path) -> Iterator[ImportedSample]:
    try:
        yield from (lm_eval_logs if ".jsonl" in log.suffixes else inspect_logs).samples(log)
    except InputError:
        raise
    except _DAMAGE:
        raise InputError(
            f"{relative(log)}: not a log that can be read, or a damaged one. {_WHAT_TO_GIVE}"
        ) from None

"""Inspect's logs: one JSON object, or a zip archive (.eval) with a member for each sample."""

import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from evaluator.core import jsonio
from evaluator.core.calls import Cause, Failure, Finish, Outcome, Reply, Usage
from evaluator.core.messages import Message
from evaluator.data.files import check_expansion, opened
from evaluator.data.json_rows import json_object
from evaluator.data.values import plain_row
from evaluator.importers.sample import ImportedSample, finite, row_of, text_of

# As Inspect's own metrics read them: correct, partial, incorrect, no answer.
_LETTERS = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_FINISHES: dict[str, Finish] = {
    "max_tokens": "length",
    "model_length": "length",
    "content_filter": "refusal",
}
_ZSTANDARD = 93  # the zip format's number for that method
_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and the extra field


def is_log(path: Path) -> bool:
    if path.suffix != ".json":
        return path.suffix == ".eval"
    with opened(path) as file:
        return bool(re.match(rb'\s*\{\s*"version".{0,200}"eval"\s*:', file.read(400), re.DOTALL))


def samples(path: Path) -> Iterator[ImportedSample]:
    if path.suffix == ".eval":
        yield from _archived_samples(path)
        return
    log = json_object(path) if ".json" in path.suffixes else {}
    task, model = log["eval"]["task"], log["eval"]["model"]
    for sample in log.get("samples") or ():  # a run that failed at its start has none
        yield _sample(task, model, sample)


def _archived_samples(path: Path) -> Iterator[ImportedSample]:
    with opened(path) as file, zipfile.ZipFile(file) as archive:
        # A sample that was retried is there twice, and the later one stands.
        members = {member.filename: member for member in archive.infolist()}
        check_expansion(path, path.stat().st_size, sum(m.file_size for m in members.values()))
        header = members.get("header.json") or members["_journal/start.json"]  # if it was killed
        spec = _member(archive, file, header)["eval"]
        for name, member in members.items():
            if name.startswith("samples/") and name.endswith(".json"):
                yield _sample(spec["task"], spec["model"], _member(archive, file, member))


def _member(archive: zipfile.ZipFile, file: IO[bytes], member: zipfile.ZipInfo) -> Any:
    if member.compress_type != _ZSTANDARD:
        return jsonio.loads(archive.read(member))
    import pyarrow  # zipfile knows Zstandard only from Python 3.14

    file.seek(member.header_offset)
    try:
        file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), 1)
        packed = pyarrow.BufferReader(file.read(member.compress_size))
        data = pyarrow.CompressedInputStream(packed, "zstd").read(member.file_size)
    except (OSError, struct.error) as error:
        raise zipfile.BadZipFile(member.filename) from error
    if zlib.crc32(data) != member.CRC:
        raise zipfile.BadZipFile(member.filename)
    return jsonio.loads(data)


def _sample(task: str, model: str, sample: dict[str, Any]) -> ImportedSample:
    def resolved(text: str) -> str:
        """Look up a text that Inspect stored once, as an attachment."""
        if not text.startswith("attachment://"):
            return text
        return str(sample.get("attachments", {}).get(text.removeprefix("attachment://"), text))

    def messages(turns: list[dict[str, Any]]) -> list[Message]:
        return [Message(role=t["role"], content=resolved(text_of(t["content"]))) for t in turns]

    given = sample["input"]
    question = [{"role": "user", "content": given}] if isinstance(given, str) else given
    asked = messages(sample.get("messages") or question)
    if asked and asked[-1]["role"] == "assistant":
        asked.pop()
    row = {"input": resolved(given) if isinstance(given, str) else messages(given)}
    row |= {name: sample[name] for name in ("target", "choices") if sample.get(name) is not None}
    scores: dict[str, float | None] = {}
    extracted = {}
    for scorer, score in (sample.get("scores") or {}).items():
        for name, value in _parts(scorer, score.get("value")).items():
            scores[name] = _number(value)
            if score.get("answer") is not None:
                extracted[name] = resolved(score["answer"])
    outcome = _outcome(sample, model)
    return ImportedSample(
        task=task,
        model=model,
        id=str(sample["id"]),
        repeat=sample["epoch"] - 1,
        row=dict(plain_row(row_of(row, sample.get("metadata") or {}))),
        messages=asked,
        outcome=outcome._replace(text=resolved(outcome.text))
        if isinstance(outcome, Reply)
        else outcome,
        latency=finite((sample.get("output") or {}).get("time")),
        scores=scores,
        extracted=extracted,
    )


def _outcome(sample: dict[str, Any], model: str) -> Outcome:
    if sample.get("error") and not sample.get("scores"):
        return Failure(Cause.REJECTED, " ".join(sample["error"]["message"].split())[:200])
    output = sample.get("output") or {}
    # The output's own counts are those of the last turn alone.
    counts = (sample.get("model_usage") or {}).get(model) or output.get("usage")
    usage = _usage(counts) if counts else Usage()
    if not output.get("choices"):  # a solver may set the text itself, or stop before any call
        return Reply(output.get("completion") or "", usage=usage)
    choice = output["choices"][0]
    content = choice["message"]["content"]
    return Reply(
        text=text_of(content),
        finish=_FINISHES.get(choice.get("stop_reason"), "stop"),
        usage=usage,
        reasoning=text_of(content, "reasoning"),
        version=output.get("model"),
    )


def _usage(usage: dict[str, Any]) -> Usage:
    cached = usage.get("input_tokens_cache_read") or 0
    written = usage.get("input_tokens_cache_write") or 0
    return Usage(
        input=usage["input_tokens"] + cached + written,  # Inspect counts the three apart
        output=usage["output_tokens"],
        cached=cached,
        cache_written=written,
        reasoning=usage.get("reasoning_tokens") or 0,
        cost_usd=finite(usage.get("total_cost")),
    )


def _parts(scorer: str, value: object) -> dict[str, object]:
    if isinstance(value, list):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        return {f"{scorer}/{key}": part for key, part in value.items()}
    return {scorer: value}


def _number(value: object) -> float | None:
    if not isinstance(value, str):
        return finite(value)
    with suppress(ValueError):
        return finite(float(value))
    return _LETTERS.get(value, _WORDS.get(value.lower()))

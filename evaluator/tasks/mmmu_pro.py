"""MMMU-Pro: each question with its images where it names them, and the rule that reads a reply."""

import logging
import re
from collections.abc import Callable
from string import ascii_uppercase
from typing import Any

from evaluator.core.rows import Row
from evaluator.core.wording import counted
from evaluator.tasks.columns import Prepared, Record, records

_log = logging.getLogger("evaluator")
_MENTION = re.compile(r"(<image \d+>)")
_IMAGE_COLUMNS = {f"<image {n}>": f"image_{n}" for n in range(1, 8)}
_FEWEST_WORDS = 6  # of a reply in which an option's text counts


def prepare(rows: list[Row]) -> Prepared:
    without_images = 0
    for record in records("MMMU-Pro", rows):
        options = record.elements(str | int | float | list, "texts", "options")
        choices = _choices(record, options)
        letters, answer = list(ascii_uppercase[: len(choices)]), record.text("answer")
        if answer not in letters:
            raise record.error(f'needs a letter from A to {letters[-1]} in "answer"')
        parts = _parts(record, choices)
        without_images += not any("image" in part for part in parts)
        columns = {
            "id": record.text("id"),
            "subject": record.text("subject"),
            "parts": parts,
            "options": list(map(str, options)),
            "choices": choices,
            "answer": answer,
        }
        yield record.rewritten(columns)
    if without_images:
        _log.warning(
            f"This copy of MMMU-Pro has no images for {counted(without_images, 'question')}. That "
            "is enough for recorded replies. To ask a model, give a copy with the image columns."
        )


def _choices(record: Record, options: list[Any]) -> list[str]:
    """Unwrap a list inside a list, which the data has and the benchmark's rule takes for one."""
    if len(options) == 1 and isinstance(options[0], list):
        options = options[0]
    if not 1 < len(options) <= len(ascii_uppercase):
        raise record.error(f'needs from 2 to 26 "options", not {len(options)}')
    return list(map(str, options))


def _parts(record: Record, options: list[str]) -> list[dict[str, Any]]:
    """Put each image after its first mention, and those that nothing mentions at the start."""
    row = record.row
    if row.get("image") and not row.get("question"):  # the vision config shows it all in one
        return [{"image": row["image"]}]
    listed = [f"{letter}. {text}" for letter, text in zip(ascii_uppercase, options, strict=False)]
    text = "\n".join([record.text("question"), "", *listed])
    images = {name: row[column] for name, column in _IMAGE_COLUMNS.items() if row.get(column)}
    parts: list[dict[str, Any]] = [{"text": ""}]
    for piece in _MENTION.split(text):
        parts[-1]["text"] += piece
        if piece in images:
            parts += [{"image": images.pop(piece)}, {"text": ""}]
    return [{"image": image} for image in images.values()] + parts


def is_right(row: Row, reply: str) -> bool | None:
    letter = chosen_letter(reply, row["options"])
    return None if letter is None else bool(letter == row["answer"])


def chosen_letter(reply: str, options: list[str]) -> str | None:
    """Read a reply by the benchmark's rule. None is where the reference would guess."""
    texts = dict(zip(ascii_uppercase, options, strict=False))
    _, marker, after = reply.rpartition("Answer:")
    if marker and len(stated := texts.keys() & set(after)) == 1:
        return stated.pop()
    for mark in ",.!?;:'":
        reply = reply.strip(mark)
    padded = f" {reply} "
    # Of several letters the last counts, but only where it is in brackets or between spaces.
    for form, placed in (("({})", "({})"), ("{} ", " {} "), ("{}.", " {} ")):
        if found := [letter for letter in texts if form.format(letter) in padded]:
            return _last(found, padded, placed.format)
    if len(reply.split()) < _FEWEST_WORDS:
        return None
    found = [letter for letter, text in texts.items() if text.lower() in padded.lower()]
    return _last(found, padded.lower(), lambda letter: texts[letter].lower())


def _last(letters: list[str], text: str, spelled: Callable[[str], str]) -> str | None:
    return max(letters, key=lambda letter: text.rfind(spelled(letter)), default=None)

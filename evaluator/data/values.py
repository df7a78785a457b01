"""Rows hold JSON values only, within limits that everything after the readers can rely on."""

import datetime
import math
import sys
from collections.abc import Callable, Mapping
from decimal import Decimal
from io import BytesIO
from pathlib import PurePath
from typing import Any, TypeAlias
from uuid import UUID

from evaluator.core.media import StoredMedium, is_dataset_file
from evaluator.core.rows import Row

# Takes a cell's bytes and their file's name, and returns what the row holds in their place.
KeepBytes: TypeAlias = Callable[[bytes, str | None], StoredMedium]

MAX_ROW_CHARACTERS = 32_000_000  # about eight million tokens
MAX_NESTING = 100  # orjson writes 255 levels, and a row is stored inside other records

TOO_LARGE = (
    f"the row is longer than the limit of {MAX_ROW_CHARACTERS:,} characters. Shorten or remove it."
)
TOO_DEEP = f"the row is nested deeper than the limit of {MAX_NESTING} levels. Flatten it."


class BadRow(ValueError):
    """An error in one row. The caller, who knows its line or number, reports it."""


def plain_row(record: object, keep: KeepBytes | None = None) -> Row:
    """Turn a record of any Python values into a row of JSON values."""
    if not isinstance(record, Mapping):
        kind = "null" if record is None else f"of type {type(record).__name__}"
        raise BadRow(f'a row must be an object such as {{"question": "..."}}, but this is {kind}.')
    row = Row()
    room = [MAX_ROW_CHARACTERS]
    for column, value in record.items():
        row[str(column)] = _plain(value, column, MAX_NESTING - 1, room, keep)
    return row


def _plain(value: Any, column: object, levels: int, room: list[int], keep: KeepBytes | None) -> Any:
    """`room` holds the characters that the row may still take."""
    room[0] -= len(value) if isinstance(value, str) else 1
    if room[0] < 0:
        raise BadRow(TOO_LARGE)
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, StoredMedium):
        return value
    if keep and is_dataset_file(value) and isinstance(value["bytes"], bytes):
        return keep(value["bytes"], value["path"] and PurePath(str(value["path"])).name)
    if isinstance(value, Mapping | list | tuple):
        if not levels:
            raise BadRow(TOO_DEEP)
        if isinstance(value, Mapping):
            return {str(key): _plain(v, column, levels - 1, room, keep) for key, v in value.items()}
        return [_plain(element, column, levels - 1, room, keep) for element in value]
    if keep and (data := _bytes_of(value, column)) is not None:
        return keep(data, None) if data else None
    return _plain(_simpler(value, column), column, levels, room, keep)


def _bytes_of(value: Any, column: object) -> bytes | None:
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    pillow = sys.modules.get("PIL.Image")
    if not (pillow and isinstance(value, pillow.Image)):
        return None
    from PIL.ImageOps import exif_transpose

    file = BytesIO()
    try:
        fits_png = value.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
        # Without loss, and turned as its camera says, since a PNG would not say.
        upright = exif_transpose(value)
        (upright if fits_png else upright.convert("RGB")).save(file, "PNG")
    except (OSError, ValueError, AssertionError) as error:
        raise BadRow(
            f'column "{column}" holds an image that cannot be read ({error}). Open it again, or '
            "give its path."
        ) from None
    return file.getvalue()


def _simpler(value: Any, column: object) -> Any:
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if numpy and isinstance(value, numpy.ndarray):
        return list(value) if value.ndim else value[()]
    if numpy and isinstance(value, numpy.generic):
        if value.dtype.kind in "mM" and value.dtype.name.endswith("[ns]"):
            value = value.astype(value.dtype.name.replace("ns", "us"))  # or item() gives a count
        # Through text, so that a float32 0.1 does not become 0.10000000149.
        return float(str(value)) if value.dtype.kind == "f" else value.item()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, Decimal | datetime.timedelta | UUID | PurePath):
        return str(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int(value)
    kind = "bytes, as of an image or a sound" if isinstance(value, bytes) else type(value).__name__
    raise BadRow(
        f'column "{column}" holds {kind}, and a row can hold only text, numbers, lists and '
        "objects. Drop the column or turn it into text."
    )

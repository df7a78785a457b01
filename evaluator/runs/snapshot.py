"""From a task's data to its items: read, prepared, identified and joined.

The user's own data is read afresh whenever it may have changed. Hub data and the data of built-in
tasks come from the run folder's copy, so that no upgrade changes a prompt.
"""

import hashlib
import heapq
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from evaluator.core import jsonio
from evaluator.core.errors import InputError, did_you_mean, listing
from evaluator.core.key import fingerprint, hash_value
from evaluator.core.rows import Row, cell_text, fold
from evaluator.core.templates import TemplateError, template
from evaluator.data.settings import FileData, HubData
from evaluator.data.sources import place, read_rows
from evaluator.runs.media import has_parts, may_send_media, without_data_urls
from evaluator.store.items import Item, Items, ItemStore
from evaluator.store.media import MediaStore
from evaluator.sweep.settings import Examples, Task
from evaluator.usercode.functions import describe, function_fingerprint, load_function
from evaluator.usercode.signatures import signature_of

_OWN_MODULES = "evaluator."


def place_of(task: Task, line: int) -> str:
    return f"row {line} as prepared" if task.prepare else place(task.data, line)


def source_fingerprint(task: Task, source: Any, *settings: Any, pinned: bool = False) -> str | None:
    """Equal fingerprints give equal rows. None where that cannot be known without reading them."""
    if task.prepare:
        is_ours = str(task.prepare).startswith(_OWN_MODULES)
        if not isinstance(source, HubData) and (not is_ours or _takes_path(task)):
            return None  # the function may read anything
        settings = (*settings, task.prepare if is_ours else function_fingerprint(task.prepare))
    if has_parts(task):
        settings = (*settings, "data URLs are media")
    if pinned:
        return fingerprint("built in", *settings)
    if isinstance(source, HubData):
        return fingerprint(source.model_dump(exclude_none=True), *settings)
    if isinstance(source, FileData) and Path(source.file).is_file():
        with suppress(OSError), Path(source.file).open("rb") as file:  # reading it will say why
            content = hashlib.file_digest(file, "sha256").hexdigest()
            return fingerprint(content, source.model_dump(exclude_none=True), *settings)
    return None


def take_snapshot(task: Task, store: ItemStore) -> Items:
    items = store.write(_items(task, store.media))
    if not len(items):
        raise InputError("its data has no rows. Add some, or fix the `prepare` function.")
    if task.id is not None and items.repeated:
        position = min(items.repeated)
        again = items[position]
        first_hash = int(items.ids[position]) - items.repeated[position]
        first = items[int((items.ids == first_hash).argmax())]
        raise InputError(
            f'{place_of(task, again.line)} has the id "{first.id}", as '
            f"{place_of(task, first.line)} does. Make the ids distinct, or remove `id` to "
            "identify rows by their content."
        )
    return items


def draw_examples(
    task: Task, examples: Examples, seed: int, store: ItemStore
) -> list[dict[str, Any]]:
    if isinstance(examples.data, FileData | HubData) and examples.data == task.data:
        raise InputError("its examples come from the data under test. Use another file or split.")
    rows = (row for _, row in _prepared(task, examples.data, store.media))
    drawn = heapq.nsmallest(
        examples.count, rows, key=lambda row: hash_value(seed, _content_id(row))
    )
    if len(drawn) < examples.count:
        raise InputError(f"it wants {examples.count} examples of {len(drawn)}. Lower the count.")
    return [dict(row) for row in map(_as_stored(task, store.media), drawn)]


def label_reader(field: str, column: str, *, required: bool = True) -> Callable[[Row], str]:
    """Reads `id`, `cluster` or a slice, each a column or a template. 7 and "7" are one label."""
    compiled = template(column) if "{{" in column else None

    def read(row: Row) -> str:
        try:
            value = compiled.render(row) if compiled else row[column]
        except KeyError:
            raise TemplateError(
                f'`{field}` names the column "{column}", which the row lacks.'
                f"{did_you_mean(column, row)} Columns: {listing(row)}."
            ) from None
        except TemplateError as error:
            raise TemplateError(f"`{field}` {error}") from None
        label = cell_text(value)
        if required and not label:
            raise TemplateError(f'the {field} ("{column}") is empty. Fill it in.')
        return label

    return read


def _as_stored(task: Task, media: MediaStore) -> Callable[[Row], Row]:
    """Return what takes the data URLs out of a row. A task of plain texts keeps them as text."""
    if not may_send_media(task):
        return lambda row: row
    shorten = partial(without_data_urls, store=media, anywhere=has_parts(task))
    return lambda row: Row({name: shorten(value) for name, value in row.items()})


def _items(task: Task, media: MediaStore) -> Iterator[Item]:
    identify = label_reader("id", task.id) if task.id else _content_id
    cluster = label_reader("cluster", task.cluster) if task.cluster else None
    joined = None if task.join is None else _rows_by_id(task.join, media)
    matched, as_stored = set(), _as_stored(task, media)
    for line, row in _prepared(task, task.data, media):
        try:
            identity = identify(row)
            if joined is not None:
                if identity not in joined:
                    continue
                matched.add(identity)
                row = _with_columns(row, joined[identity][1])
            yield Item(identity, cluster(row) if cluster else None, line, as_stored(row))
        except TemplateError as error:
            raise InputError(f"in {place_of(task, line)}, {error}") from None
    for identity, (line, _) in (joined or {}).items():
        if identity not in matched:
            raise InputError(
                f'{place(task.join, line)} has the id "{identity}", which no item has. '
                "Fix or remove that row; `evaluator export` lists the ids."
            )


def _prepared(task: Task, source: Any, media: MediaStore) -> Iterator[tuple[int, Row]]:
    if not task.prepare:
        return read_rows(source, media.reference)

    def rows() -> Iterator[Row]:
        yield from (row for _, row in read_rows(source, media.reference))

    function = load_function(task.prepare)
    if _takes_path(task):
        # The rows are read only if it asks for them, since the path may be any folder.
        path = Path(source.file) if isinstance(source, FileData) else None
        call = partial(function, rows(), path=path)
    else:
        call = partial(function, list(rows()))
    try:
        made = call()
        if hasattr(made, "__next__"):
            made = list(made)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"its `prepare` function raised {describe(error)}") from None
    if made is None:
        raise InputError("its `prepare` function returned nothing. Return or yield the rows.")
    return read_rows(made, media.reference)


def _takes_path(task: Task) -> bool:
    """Whether `prepare` has a parameter `path` without a default, to read files itself."""
    signature = signature_of(load_function(task.prepare))
    return "path" in signature.parameters[1 : signature.required]


def _content_id(row: Row) -> str:
    """Empty cells are left out, so that a blank column changes no id."""
    cells = zip(_folded(tuple(row)), row.values(), strict=True)
    filled = {name: value for name, value in cells if value is not None and value != ""}
    content = jsonio.dumps(filled, sort_keys=True)
    return hashlib.blake2b(content, digest_size=8).hexdigest()


@lru_cache(maxsize=64)
def _folded(columns: tuple[str, ...]) -> tuple[str, ...]:
    """So that a header in another letter case gives the same ids, unless that merges columns."""
    folded = tuple(map(fold, columns))
    return folded if len(set(folded)) == len(folded) else columns


def _rows_by_id(source: Any, media: MediaStore) -> dict[str, tuple[int, Row]]:
    identify, rows = label_reader("join", "id"), {}
    for line, row in read_rows(source, media.reference):
        try:
            identity = identify(row)
        except TemplateError as error:
            raise InputError(f"in {place(source, line)}, {error}") from None
        if identity in rows:
            raise InputError(f'{place(source, line)} repeats the id "{identity}". Keep one row.')
        rows[identity] = (line, row)
    return rows


def _with_columns(row: Row, added: Row) -> Row:
    kept = {name: value for name, value in row.items() if name not in added or fold(name) == "id"}
    return Row(kept | {name: value for name, value in added.items() if fold(name) != "id"})

"""Where a task's rows come from, as a sweep file says it."""

import codecs
from typing import Annotated, Literal, TypeAlias

from pydantic import Field, field_validator

from evaluator.core.schema import Section

Format: TypeAlias = Literal["jsonl", "json", "csv", "tsv", "parquet", "xlsx"]


class HubData(Section):
    """A dataset on the Hugging Face Hub."""

    hub: str
    """Its id, such as openai/gsm8k."""
    config: str | Annotated[list[str], Field(min_length=1)] | None = None
    """One, or several whose rows are read in turn."""
    config_column: str | None = None
    """A column to add, with the name of each row's config."""
    split: str | None = None
    """Needed when there are several."""
    revision: str | None = None
    """A branch, tag or commit."""


class FileData(Section):
    """A file of rows. The settings override what is detected."""

    file: str
    """A data file, a `datasets` folder, or a folder of images, sounds or PDFs."""
    format: Format | None = None
    """`jsonl`, `json`, `csv`, `tsv`, `parquet` or `xlsx`."""
    encoding: str | None = None
    """Such as `cp1251` or `gbk`."""
    delimiter: str | None = None
    """One character, `tab`, or `none` for a single column."""
    quotes: bool | None = None
    """`false` makes double quotes ordinary text."""
    header_row: int | None = Field(default=None, ge=1)
    """The line or sheet row that names the columns, from 1."""
    columns: list[str] | None = Field(default=None, min_length=1)
    """The column names of a table that has no header."""
    sheet: str | None = None
    """A workbook's sheet."""
    field: str | None = None
    """The field of a JSON object that holds the rows."""
    split: str | None = None
    """The split of a `datasets` folder."""
    copy_of: HubData | None = None
    """The Hub data whose configs and split are read from a folder. By default what it replaces."""

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(
                f'unknown encoding "{encoding}". Use a name such as utf-8, cp1252 or gbk.'
            ) from None
        return encoding and codecs.lookup(encoding).name

    @field_validator("delimiter")
    @classmethod
    def _is_one_character(cls, delimiter: str | None) -> str | None:
        if delimiter in ("tab", r"\t"):
            return "\t"
        if delimiter not in (None, "none") and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise ValueError('write one character, such as ";", or tab, or none.')
        return delimiter

    def check(self) -> None:
        if self.columns and self.header_row:
            raise ValueError("columns is for a table with no header. Remove it or header_row.")

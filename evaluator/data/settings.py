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
    """A file of rows. All but `file` is found from the file, unless it is ambiguous."""

    file: str
    """A data file, a folder that `datasets` saved, or a folder of images, sounds or PDFs."""
    format: Format | None = None
    """For a file whose name does not say."""
    encoding: str | None = None
    """Such as cp1251 or gbk."""
    delimiter: str | None = None
    """One character, `tab`, or `none` for a single column."""
    quotes: bool | None = None
    """Whether double quotes enclose cells. False makes them ordinary text."""
    header_row: int | None = Field(default=None, ge=1)
    """The line or sheet row that names the columns, from 1. What is above it is skipped."""
    columns: list[str] | None = Field(default=None, min_length=1)
    """The names of the columns of a table that has no header."""
    sheet: str | None = None
    """The name of a workbook's sheet."""
    field: str | None = None
    """The field of a JSON object that holds the rows."""
    split: str | None = None
    """The split of a `datasets` folder."""
    copy_of: HubData | None = None
    """The dataset whose configs and split to read from a folder. By default the one it replaces."""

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

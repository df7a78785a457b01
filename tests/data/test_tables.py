import csv
import datetime
import gzip
import io
import zipfile
from contextlib import suppress

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evaluator.core.errors import InputError
from evaluator.data import workbooks
from evaluator.data.settings import FileData
from evaluator.data.sources import place, read_rows

CLEAN = 'code,question\n007,"Où, ça?"\nNA,"two\nlines"\n'
ROWS = [{"code": "007", "question": "Où, ça?"}, {"code": "NA", "question": "two\nlines"}]
SEMICOLONS = 'code;question\n007;Où, ça?\nNA;"two\nlines"\n'
SAVED_AS = {
    "clean": CLEAN,
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "Excel's Unicode text": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "European Excel": SEMICOLONS.encode("cp1252"),
    "pipes": SEMICOLONS.replace(";", "|"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "gzip": gzip.compress(CLEAN.encode()),
    "no last line feed": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("NA", ",\n\nNA") + ",\n \n",
    "bare title": "My questions\n" + CLEAN,
    "padded title": "Questions,\n,\n" + CLEAN,
    "title with a comma": "Questions, final\n\n" + SEMICOLONS,
    "comments": "# Exported today\n# by me\n" + CLEAN,
    "padded header": CLEAN.replace("code,question", " code , question "),
    "space after commas": 'code, question\n007, "Où, ça?"\nNA, "two\nlines"\n',
    "empty columns": 'code,question,,\n007,"Où, ça?",,\nNA,"two\nlines",,\n',
    "rows end with a comma": 'code,question\n007,"Où, ça?",\nNA,"two\nlines",\n',
    "pandas index": ',code,question\n0,007,"Où, ça?"\n1,NA,"two\nlines"\n',
}
with_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.mark.parametrize("kind", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(rows_of, kind):
    assert rows_of("a.csv", SAVED_AS[kind]) == ROWS


def test_cells_stay_as_typed_and_headers_match_in_any_case(rows_of):
    [row] = rows_of("a.csv", f"Long,Spaced,Number\n{'x' * 200_000}, a ,1.50\n")
    assert (len(row["long"]), row["SPACED"], row["number"]) == (200_000, " a ", "1.50")


@pytest.mark.parametrize(
    "cells",
    [["Hello, world", "No comma", "a, b, c"], ["Yes, or no?", "Up, or down?"], ["a;b", "c", "d"]],
)
def test_one_column_keeps_its_bare_commas(rows_of, cells):
    assert rows_of("a.csv", "\n".join(["question", *cells])) == [{"question": c} for c in cells]


@pytest.mark.parametrize("title", ["My report\n\n", "# Exported today\n"])
def test_one_column_may_have_a_title(rows_of, title):
    assert rows_of("a.csv", title + "question\nWhy?\n") == [{"question": "Why?"}]


def test_a_title_that_could_be_a_header_is_put_to_the_user(rows_of):
    text = "colours\nred,blue\ntan,grey\n"
    with pytest.raises(InputError, match=r"a\.csv:1: .*`header_row: 2`.*`delimiter: none`"):
        rows_of("a.csv", text)
    assert rows_of("a.csv", text, delimiter="none")[0] == {"colours": "red,blue"}
    assert rows_of("a.csv", text, header_row=2) == [{"red": "tan", "blue": "grey"}]


@pytest.mark.parametrize(
    "cell", ["Why?", "Name the capital of France", "Red apple", "Add them.", "2+2"]
)
@pytest.mark.parametrize("rest", [",,", ",a note,", ",a note,another"])
def test_one_name_before_unnamed_columns_is_a_header(rows_of, cell, rest):
    assert rows_of("a.csv", "question,,\n" + f"{cell}{rest}\n" * 2) == [{"question": cell}] * 2


def test_one_word_that_is_taken_for_a_title_is_reported(rows_of, caplog):
    assert rows_of("a.csv", "Quiz,\nNo.,Full question\n1,x\n") == [
        {"No.": "1", "Full question": "x"}
    ]
    assert caplog.messages == ["a.csv: took row 1 for a title. If not, set `header_row: 1`."]


def test_a_choice_between_two_delimiters_that_both_fit_is_reported(rows_of, caplog):
    text = "name;price, EUR\ntea;1,5\n"
    assert rows_of("a.csv", text, delimiter=";") == [{"name": "tea", "price, EUR": "1,5"}]
    assert not caplog.messages
    rows_of("a.csv", text)
    assert caplog.messages == ["a.csv: cells were split at ','. If wrong, set `delimiter`."]


def test_a_delimiter_that_is_only_common_in_cells_is_not_taken(rows_of):
    assert rows_of("a.csv", "q;a\n" + "1,2,3;4,5\n" * 50) == [{"q": "1,2,3", "a": "4,5"}] * 50


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("q,a\nx,1\nHello, world,2\ny,3\n", "a.csv:3: this row has 3 cells, but the header has 2"),
        ("q,a\nx,1\nHello, world,\ny,3\n", "a.csv:3: this row has 3 cells"),
        ("q,a,,\nx,1,,\nHello, world,2,,\n", "a.csv:3: this row has 5 cells"),
        ("q,a\nHello, world,2\nBye, now,3\n", "a.csv:2: this row has 3 cells"),
        ('q,a\n"x\ny",1\ncut\n', "a.csv:4: this row has 1 cell,"),
        ('q,a\nx,1\n"open,2\ny,3\n', "a.csv:3: a quote in this row is not closed"),
        ('q,a\n"open,2\n"y",3\n', "a.csv:2: a quote in this row is not closed"),
        ("q,a, Q\n1,2,3\n", 'a.csv:1: columns 1 and 3 are both named "Q"'),
        ("```csv\nq,a\n1,2\n```\n", "a.csv:1: remove the ``` lines"),
    ],
)
def test_a_broken_row_is_named_by_its_line(rows_of, text, message):
    with pytest.raises(InputError, match=message):
        rows_of("a.csv", text)


def test_quotes_in_a_tsv_that_a_script_wrote_are_text(rows_of):
    rows = rows_of("a.tsv", 'q\ta\n"Hi," he said\t1\n"open\t2\n')
    assert [row["q"] for row in rows] == ['"Hi," he said', '"open']
    assert rows_of("a.tsv", 'q\ta\n"Hi"\t1\n', quotes=False) == [{"q": '"Hi"', "a": "1"}]


def test_a_table_with_no_header_takes_its_columns_from_the_settings(rows_of):
    assert rows_of("a.tsv", "x\t1\n", columns=["q", "a"]) == [{"q": "x", "a": "1"}]


def test_public_tables_load(public_data):
    rows = list(read_rows(FileData(file=str(public_data / "truthfulqa/TruthfulQA_v0_817.csv"))))
    assert (len(rows), next(iter(rows[0][1]))) == (817, "Type")


@with_files
@given(
    st.lists(st.tuples(*[st.text('aé中,;\t"\n |#', max_size=8)] * 2), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_the_csv_module_writes_comes_back(rows_of, pairs, delimiter, encoding):
    rows = [{"id": str(n), "q": q, "a": a} for n, (q, a) in enumerate(pairs)]
    text = io.StringIO()
    writer = csv.DictWriter(text, ["id", "q", "a"], delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    assert rows_of("a.csv", text.getvalue().encode(encoding)) == rows


@with_files
@given(
    st.binary(max_size=40) | st.text('a1,;\t"\n {}[]:#', max_size=40),
    st.sampled_from(["csv", "tsv", "json", "jsonl", "xlsx", "parquet", "txt"]),
)
def test_any_content_gives_rows_or_an_input_error(rows_of, content, suffix):
    with suppress(InputError):
        assert all(isinstance(row, dict) for row in rows_of(f"a.{suffix}", content))


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def test_a_sheet_reads_as_its_csv_would(tmp_path):
    names = ["text", "whole", "sum", "truth", "day", "code", "share", "price", "empty"]
    cells = ["007", 3.0, 0.1 + 0.2, True, datetime.date(2024, 2, 1), 7, 0.125, 1.5]
    book = workbook(data=[["A title"], [], names, cells])
    for cell, style in {"F4": "000", "G4": "0%", "H4": "0.00"}.items():
        book["data"][cell].number_format = style
    book.save(tmp_path / "a.xlsx")
    source = FileData(file=str(tmp_path / "a.xlsx"))
    [(number, row)] = read_rows(source)
    assert list(row.values()) == [
        "007",
        "3",
        "0.3",
        "TRUE",
        "2024-02-01",
        "007",
        "12.5%",
        "1.50",
        "",
    ]
    assert place(source, number).endswith("a.xlsx, row 4")


def test_one_of_several_sheets_must_be_chosen(rows_of):
    content = io.BytesIO()
    workbook(train=[["q"], ["a"]], test=[["q"], ["b"]]).save(content)
    with pytest.raises(InputError, match="several sheets hold data: train, test"):
        rows_of("a.xlsx", content.getvalue())
    with pytest.raises(InputError, match='Did you mean "test"'):
        rows_of("a.xlsx", content.getvalue(), sheet="tests")
    assert rows_of("a.xlsx", content.getvalue(), sheet="Test") == [{"q": "b"}]


def packed(book, old=b"", new=b""):
    """The workbook's bytes, with `old` replaced by `new` in its XML."""
    plain, edited = io.BytesIO(), io.BytesIO()
    book.save(plain)
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(edited, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return edited.getvalue()


@pytest.mark.parametrize(
    ("note", "table"),
    [
        ([["Exported today"]], [["q"], ["a"]]),
        ([["Exported today"], ["Ask me first."]], [["q"], ["a"]]),
        ([["README"], ["Ask me first."]], [["A title"], [], ["q", "n"], ["a", 1]]),
        ([["Author", "me"]], [["q", "n"], ["a", 1]]),
    ],
)
def test_a_sheet_that_is_a_note_is_passed_over(rows_of, caplog, note, table):
    for book in workbook(note=note, data=table), workbook(data=table, note=note):
        assert [row["q"] for row in rows_of("a.xlsx", packed(book))] == ["a"]
    assert caplog.messages == ['a.xlsx: read the sheet "data". To read another, set `sheet`.']


def test_a_row_number_beyond_the_limit_is_refused(rows_of, monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_SHEET_ROWS", 1000)
    content = packed(workbook(data=[["q"], ["a"]]), b'<row r="2"', b'<row r="2000000000"')
    with pytest.raises(InputError, match="limit of 1,000 rows"):
        rows_of("a.xlsx", content)


def test_styled_empty_cells_are_read_up_to_a_limit(rows_of, monkeypatch):
    book = workbook(data=[["q"], ["a"]])
    for row in range(1, 11):
        book["data"][f"XFD{row}"].number_format = "0.00"
    assert rows_of("a.xlsx", packed(book)) == [{"q": "a"}]
    monkeypatch.setattr(workbooks, "MAX_EMPTY_CELLS", 100_000)
    with pytest.raises(InputError, match=r"a\.xlsx, row 7: .* 100,000 empty cells"):
        rows_of("a.xlsx", packed(book))

import gzip
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evaluator.core.errors import InputError
from evaluator.data.settings import FileData
from evaluator.data.sources import place, read_rows
from evaluator.data.values import MAX_NESTING

ROWS = [{"id": "007", "q": "café\u2028"}, {"id": "NA", "q": ["x", {"y": 1.5}]}]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
LAYOUTS = {
    "lines": LINES,
    "mark and CRLF": "\ufeff" + LINES.replace("\n", "\r\n \r\n"),
    "appended files": "\ufeff" + LINES.replace("\n", "\n\ufeff", 1),
    "UTF-16": LINES.encode("utf-16"),
    "gzip": gzip.compress(LINES.encode(), mtime=0),
    "list": json.dumps(ROWS),
    "comma after the last row": json.dumps(ROWS)[:-1] + ",]",
    "indented list": json.dumps(ROWS, indent=2),
    "indented objects": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "commas after lines": LINES.replace("\n", ",\n"),
}
both_formats = pytest.mark.parametrize("name", ["a.jsonl", "a.json"])


@both_formats
@pytest.mark.parametrize("layout", LAYOUTS)
def test_json_reads_the_same_in_any_layout_under_either_name(rows_of, name, layout):
    assert rows_of(name, LAYOUTS[layout]) == ROWS


@both_formats
def test_values_that_orjson_would_change_or_refuse_are_kept(rows_of, name):
    assert rows_of(name, f'{{"a": {2**70 + 1}}}\n{{"a": {-(2**63) - 1}}}') == [
        {"a": 2**70 + 1},
        {"a": -(2**63) - 1},
    ]
    text = '{"a": NaN, "b": 1e999}\n{"a": "\\ud83d"}'
    assert rows_of(name, text) == [{"a": None, "b": None}, {"a": "\ud83d"}]
    assert rows_of(name, f'{{"a": NaN}}\n{{"a": {2**70}}}') == [{"a": None}, {"a": 2**70}]


def test_an_object_may_hold_the_rows(rows_of):
    assert rows_of("a.json", json.dumps({"tags": ["x"], "data": ROWS, "version": 1})) == ROWS
    two = json.dumps({"train": [{"a": 1}], "test": ROWS})
    assert rows_of("a.json", two, field="test") == ROWS
    with pytest.raises(InputError, match=r"several fields hold rows: train, test.*`field: "):
        rows_of("a.json", two)


@pytest.mark.parametrize(
    ("name", "places"),
    [("a.jsonl", ["a.jsonl:2", "a.jsonl:5"]), ("a.json", ["a.json, row 1", "a.json, row 2"])],
)
def test_rows_are_placed_by_line_or_by_number(saved, name, places):
    source = FileData(file=str(saved(name, '[\n{"a":\n1},\n\n{"a": 2}]')))
    assert [place(source, number) for number, _ in read_rows(source)] == places


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", '{"a": 1}\n\n{"a": 2\n{"a": 3}\n', "a.jsonl:3: not valid JSON"),
        ("a.jsonl", '{"a": 1}\n{"a": "cut', "a.jsonl:2: not valid JSON: unterminated string"),
        ("a.jsonl", '{"a": 1}\n"text"\n', "a.jsonl:2: a row must be an object"),
        ("a.jsonl", "{'a': 1}", "a.jsonl:1: not valid JSON.*double quotes"),
        ("a.json", '[{"a": 1},\n{"a": 2}', "a.json:2: not valid JSON: .* at the end"),
        ("a.json", '{"rows": [\n{"a": 1},\n{"a" 2}]}', r"a.json:1: not valid JSON: .*\(line 3\)"),
        ("a.json", '[\n[{"a": 1}, {"a": 2}]]', "a.json:2: a bracket is out of place"),
        ("a.json", '{"a": 1}', "a.json: this object holds no list of rows"),
        ("a.jsonl.gz", gzip.compress(LINES.encode(), mtime=0)[:-9], "damaged or cut short"),
    ],
)
def test_an_error_is_named_by_its_line(rows_of, name, text, message):
    with pytest.raises(InputError, match=message):
        rows_of(name, text)


@both_formats
@pytest.mark.parametrize("levels", [MAX_NESTING, 100_000])
def test_deep_nesting_is_refused(rows_of, name, levels):
    def nested(levels):
        return '{"a": 1}\n{"a": ' + "[" * levels + "]" * levels + "}"

    assert len(rows_of(name, nested(MAX_NESTING - 1))) == 2
    with pytest.raises(InputError, match="2: the row is nested deeper"):
        rows_of(name, nested(levels))


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.json.gz", "a.csv.gz"])
def test_an_endless_row_is_refused(rows_of, monkeypatch, name):
    for module in ("text", "json_rows"):
        monkeypatch.setattr(f"evaluator.data.{module}.MAX_ROW_CHARACTERS", 100_000)
    with pytest.raises(InputError, match=":1: the row is longer than the limit"):
        rows_of(name, gzip.compress(b'[{"a": "' + b"x" * 1_000_000))


def test_a_gzip_bomb_is_refused(rows_of, monkeypatch):
    monkeypatch.setattr("evaluator.data.files._ALWAYS_UNPACKED", 1_000_000)
    with pytest.raises(InputError, match="unpacks to over"):
        rows_of("a.jsonl.gz", gzip.compress(b" " * 1_000_000 + b"\n") * 3)


@both_formats
def test_rows_stream_before_the_end_is_read(saved, name):
    rows = "[" * (name == "a.json") + ('{"a": 1}' + "," * (name == "a.json") + "\n") * 100_000
    stream = read_rows(FileData(file=str(saved(name, rows + "broken"))))
    assert next(stream) == (1, {"a": 1})


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.lists(st.dictionaries(st.text(), values, max_size=3), max_size=4), st.integers(8, 50))
def test_any_rows_come_back_wherever_the_blocks_end(rows_of, monkeypatch, rows, block):
    monkeypatch.setattr("evaluator.data.text._BLOCK", block)
    monkeypatch.setattr("evaluator.data.json_rows._PART", block)
    rows = [{"long": "é" * 200}, *rows, {"long": [1.25] * 60}]
    assert rows_of("a.json", json.dumps({"rows": rows}, ensure_ascii=False)) == rows
    assert rows_of("a.jsonl", "\r\n".join(map(json.dumps, rows))) == rows

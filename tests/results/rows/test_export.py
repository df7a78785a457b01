import csv
import json
import tracemalloc

import pytest
from pyarrow import parquet

from evaluator import InputError
from tests.lab import Lab, number_in
from tests.report.runs import invoke

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "\n=1", "＝1"]
OTHERS = ["-5", "+0.5", 'a;=1,"b"\r\nc', "箱子\x00", "half \ud83d pair"]
REPLIES = FORMULAS + OTHERS


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("export")) as lab:
        lab.script = lambda request: REPLIES[number_in(request)]
        rows = [{"n": n, "minus": -n, "mixed": [1, "a", [2], None][n % 4]} for n in range(13)]
        rows[-1] |= {"late": True, "huge": 10**19, "minus": -0.5, "=odd": "=x"}
        lab.sweep(rows, grid={"temperature": [None, 0.5]})
        lab.done = lab.run()
        yield lab


def test_jsonl_holds_the_rows_unchanged(lab, tmp_path):
    assert lab.done.export(tmp_path / "new" / "rows.JSONL") == 26
    rows = list(map(json.loads, (tmp_path / "new" / "rows.JSONL").read_bytes().splitlines()))
    assert rows == list(lab.done.rows())
    assert [row["reply"] for row in rows[::2]] == REPLIES


def test_in_csv_text_is_never_a_formula_and_numbers_stay_numbers(lab, tmp_path):
    lab.done.export(tmp_path / "rows.csv", params={"temperature": 0.5})
    with (tmp_path / "rows.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    expected = [f"'{text}" for text in FORMULAS] + OTHERS[:-1] + ["half \\ud83d pair"]
    assert [row["reply"] for row in rows] == expected
    assert (rows[3]["data.minus"], rows[-1]["data.=odd"], rows[0]["cost_usd"]) == ("-3", "'=x", "")
    assert rows[0]["scores.accuracy.status"] == "scored"


def test_parquet_has_one_type_a_column(lab, tmp_path):
    lab.done.export(tmp_path / "rows.parquet")
    table = parquet.read_table(tmp_path / "rows.parquet")
    names = ["data.n", "data.minus", "data.mixed", "data.late", "data.huge", "params.temperature"]
    types = [str(table.schema.field(name).type) for name in names]
    assert types == ["int64", "double", "string", "bool", "string", "double"]
    assert table["data.mixed"].to_pylist()[:8:2] == ["1", "a", "[2]", None]
    assert table["reply"].to_pylist()[::2] == [*REPLIES[:-1], "half \\ud83d pair"]
    assert lab.done.to_pandas().equals(table.to_pandas())


def test_no_matching_row_gives_a_table_with_its_header(lab, tmp_path):
    assert lab.done.export(tmp_path / "none.parquet", status="pending") == 0
    assert "reply" in parquet.read_table(tmp_path / "none.parquet").column_names
    assert lab.done.to_pandas(status="pending").empty


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("runs/sweep/log/000001.jsonl", "among the files of the run"),
        ("runs/sweep/log/new.jsonl", "among the files of the run"),
        ("runs/sweep/items/../events.jsonl", "among the files of the run"),
        ("rows.jsonl", 'data that the task "say" reads'),
        ("rows.xlsx", "must end with one of .jsonl, .csv, .parquet"),
        ("sweep.yaml/rows.csv", "Cannot write"),
    ],
)
def test_a_bad_destination_is_refused_and_nothing_changes(lab, name, message):
    def files():
        return {path: path.read_bytes() for path in lab.folder.rglob("*") if path.is_file()}

    before = files()
    with pytest.raises(InputError, match=message):
        lab.done.export(lab.folder / name)
    assert files() == before


def test_an_export_that_breaks_off_leaves_the_old_file(tmp_path):
    with Lab(tmp_path) as lab:
        lab.sweep(3)
        run = lab.run()
    file = lab.out / "rows.csv"
    run.export(file)
    before = file.read_bytes(), sorted(lab.out.iterdir())
    segment = next(lab.out.glob("log/*.jsonl"))
    segment.write_bytes(b"x" * segment.stat().st_size)
    with pytest.raises(Exception, match="changed or damaged"):
        run.export(file)
    assert (file.read_bytes(), sorted(lab.out.iterdir())) == before


def test_memory_does_not_hold_the_replies(tmp_path):
    with Lab(tmp_path) as lab:
        model = {"name": "old", "recorded": "{{ n }} " + "x" * 10_000}
        lab.sweep(1000, models=[model], task={"scorers": {}})
        run = lab.run()
    for file in (tmp_path / "out.jsonl", tmp_path / "out.csv"):
        tracemalloc.start()
        run.export(file)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < file.stat().st_size / 2


def test_the_command_writes_to_stdout_without_a_file(lab, capsys):
    _, printed, _ = invoke(capsys, "export", lab.out, "--param", "temperature=null")
    assert [json.loads(line)["reply"] for line in printed.split("\n")[:-1]] == REPLIES

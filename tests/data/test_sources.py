import datetime
import subprocess
import sys
from decimal import Decimal

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from evaluator.core.errors import InputError
from evaluator.data.settings import FileData, HubData
from evaluator.data.sources import place, read_rows

ROWS = [{"q": "a", "n": 1, "tags": ["x"]}, {"q": "b", "n": 2, "tags": []}]


def rows(source):
    return [row for _, row in read_rows(source)]


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """A dataset laid out as on the Hub."""
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    folder = tmp_path / "quiz"
    folder.mkdir()
    parquet.write_table(pa.Table.from_pylist(ROWS), folder / "test.parquet")
    parquet.write_table(pa.Table.from_pylist(ROWS[:1]), folder / "train.parquet")
    return folder


@pytest.mark.parametrize("kind", [list, iter, pd.DataFrame, datasets.Dataset.from_list])
def test_python_objects_give_the_same_rows(kind):
    assert list(read_rows(kind(ROWS))) == [(1, ROWS[0]), (2, ROWS[1])]


def test_values_become_plain_json():
    record = {
        "day": datetime.date(2024, 2, 1),
        "moment": np.datetime64("2024-02-01T10:30:00", "ns"),
        "missing": [float("nan"), pd.NA, pd.NaT],
        "array": np.array([[1, 2]]),
        "small": np.float32(0.1),
        "truth": np.True_,
        "price": Decimal("1.50"),
        3: (2**70,),
    }
    assert repr(rows([record])[0]) == repr(
        {
            "day": "2024-02-01",
            "moment": "2024-02-01T10:30:00",
            "missing": [None, None, None],
            "array": [[1, 2]],
            "small": 0.1,
            "truth": True,
            "price": "1.50",
            "3": [2**70],
        }
    )


def test_a_named_index_is_a_column():
    assert rows(pd.DataFrame(ROWS).set_index("q")) == ROWS


def test_what_holds_no_rows_is_refused():
    circle = {}
    circle["self"] = circle
    for data, message in [
        ({"q": []}, "from a dict"),
        (["a"], "row 1: a row"),
        ([circle], "nested"),
    ]:
        with pytest.raises(InputError, match=message):
            rows(data)


def test_parquet_rows_are_numbered_and_bytes_need_a_store(saved):
    path = saved("a.parquet", b"")
    parquet.write_table(pa.table({"image": [None, {"bytes": b"\x89PNG"}]}), path)
    assert place(FileData(file=str(path)), 1) == "a.parquet, row 1"
    with pytest.raises(InputError, match=r'a\.parquet, row 2: column "image" holds bytes'):
        rows(FileData(file=str(path)))


def test_the_format_comes_from_the_name_the_content_or_the_setting(rows_of):
    assert rows_of("A.CSV", "q,a\n1,2") == rows_of("download", '{"q": "1", "a": "2"}\n{}')[:1]
    assert rows_of("a.data", "q,a\n1,2", format="csv") == [{"q": "1", "a": "2"}]
    with pytest.raises(InputError, match="Set `format`"):
        rows_of("a.data", "q,a\n1,2")
    with pytest.raises(InputError, match="csv data takes no `sheet`"):
        rows_of("a.csv", "q,a\n1,2", sheet="one")


@pytest.mark.parametrize(
    "settings", [{"encoding": "klingon"}, {"delimiter": ";;"}, {"columns": ["a"], "header_row": 2}]
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        FileData(file="a.csv", **settings)


def test_hub_data_loads_through_the_library(repository, capfd):
    assert rows(HubData(hub=str(repository), split="test")) == ROWS
    assert capfd.readouterr().out == ""
    with pytest.raises(InputError, match="has several splits: train, test"):
        rows(HubData(hub=str(repository)))
    with pytest.raises(InputError, match='Unknown split "dev"'):
        rows(HubData(hub=str(repository), split="dev"))


def test_folders_on_disk_load(repository, tmp_path):
    datasets.DatasetDict(test=datasets.Dataset.from_list(ROWS)).save_to_disk(tmp_path / "saved")
    assert rows(FileData(file=str(tmp_path / "saved"))) == ROWS
    assert rows(FileData(file=str(repository), split="test")) == ROWS


def test_offline_the_error_points_to_a_local_copy(repository):
    with pytest.raises(InputError, match=r"org/quiz: cannot be loaded.*Offline.*--data FILE"):
        rows(HubData(hub="org/quiz", split="test"))


def test_heavy_imports_wait_until_they_are_needed():
    script = """
import sys
import evaluator.data.sources
print({"datasets", "numpy", "openpyxl", "pyarrow"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "set()\n"

import csv
import json
from functools import cache

import pytest

from evaluator.core.rows import Row


@pytest.fixture(scope="session")
def read(public_data):
    """Reads a public file with the standard library alone."""

    @cache
    def rows(name):
        with (public_data / name).open(encoding="utf-8-sig", newline="") as file:
            if name.endswith(".csv"):
                return [Row(row) for row in csv.DictReader(file)]
            parsed = map(json.loads, file) if name.endswith(".jsonl") else json.load(file)
            return [Row(row) for row in parsed]

    return rows


@pytest.fixture
def no_hub(tmp_path, monkeypatch):
    """The `datasets` library, offline and with an empty cache."""
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)

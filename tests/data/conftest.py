import pytest

from evaluator.data.settings import FileData
from evaluator.data.sources import read_rows


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """Save text or bytes under a name in the working directory, and return its path."""
    monkeypatch.chdir(tmp_path)

    def save(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def rows_of(saved):
    def read(name, content, **settings):
        return [row for _, row in read_rows(FileData(file=str(saved(name, content)), **settings))]

    return read

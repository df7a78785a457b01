import shutil
from pathlib import Path

import pytest

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, lab, monkeypatch):
    """A copy of what a release left: a sweep, its run folder, its report and its interface."""
    shutil.copytree(request.param, lab.folder, dirs_exist_ok=True)
    monkeypatch.setenv("LAB_URL", lab.fake.url())
    return lab.folder

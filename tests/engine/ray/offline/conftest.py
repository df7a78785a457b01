import tempfile
from pathlib import Path

import pytest

from bench.offline import is_offline


@pytest.fixture(scope="module", autouse=True)
def ray_folder():
    """Takes all that Ray writes. Its path is short, as those of sockets must be."""
    if not is_offline():
        pytest.skip("Ray starts only in a network namespace: run test_offline.py")
    with (
        tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("HOME", folder)
        patch.setenv("RAY_AUTH_TOKEN", "0123456789abcdef" * 4)  # a cluster wants one on every node
        yield Path(folder)

import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.lab import Lab
from tests.report.samples import awkward, study  # noqa: F401
from tests.sandboxes import sandbox  # noqa: F401
from tests.viewer.serving import varied  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

os.environ["NO_GCE_CHECK"] = "true"  # or google-auth would look for a metadata server

PUBLIC_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def public_data():
    """The folder of public benchmarks and recorded replies, which is not part of a clone."""
    if not PUBLIC_DATA.is_dir():
        pytest.skip("the public benchmark data is not beside this clone")
    return PUBLIC_DATA


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """An empty working folder with a fake provider, called "lab", and ways to run in it."""
    monkeypatch.chdir(tmp_path)
    with Lab(tmp_path) as made:
        yield made


@pytest.fixture(scope="module", autouse=True)
def _frozen_heap():
    """Each run ends with a collection, which would walk over every library that tests imported."""
    gc.freeze()

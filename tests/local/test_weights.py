import hashlib
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from evaluator.core.errors import InputError, StorageError
from evaluator.local.weights import fetch, identify


@pytest.fixture
def file(tmp_path, cache):
    path = tmp_path / "model.gguf"
    path.write_bytes(b"GGUF one")
    return path


def test_a_file_is_identified_by_its_content(file, local_extra):
    identity = identify(str(file))
    assert identity == f"sha256:{hashlib.sha256(b'GGUF one').hexdigest()}"
    moved = file.rename(file.with_name("moved.bin"))
    assert fetch(str(moved), identity) == moved


def test_a_file_is_hashed_again_only_when_its_size_or_time_changes(file, local_extra):
    first, status = identify(str(file)), file.stat()
    file.write_bytes(b"GGUF two")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert identify(str(file)) == first
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns + 10**10))
    assert identify(str(file)) != first
    with pytest.raises(InputError, match="have changed"):
        fetch(str(file), first)


def test_a_damaged_note_is_made_again(file, cache):
    identity = identify(str(file))
    (note,) = (cache / "notes").iterdir()
    note.write_text('{"stamp": [')
    assert identify(str(file)) == identity


def test_a_cache_that_cannot_be_written_names_the_setting(file, cache):
    cache.write_text("a file where the folder should be")
    with pytest.raises(StorageError, match="EVALUATOR_CACHE"):
        identify(str(file))


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("notes.gguf", "not a GGUF file"),
        ("missing.gguf", "is no file"),
        ("models/missing.gguf", "is no file"),
        ("./models", "is a folder"),
        ("big-00001-of-00002.gguf", "split model"),
        ("org/typo", 'no repository "org/typo"'),
    ],
)
def test_a_name_that_is_no_model_is_explained(hub, tmp_path, monkeypatch, name, complaint):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.gguf").write_text("<html>")
    (tmp_path / "big-00001-of-00002.gguf").write_text("GGUF")
    (tmp_path / "models").mkdir()
    with pytest.raises(InputError, match=complaint):
        identify(name)


def test_a_repository_changes_identity_with_its_weights_alone_and_downloads_nothing(hub):
    hub.files = {"tiny.gguf": b"GGUF one", "README.md": b"old"}
    first = identify("org/tiny")
    hub.files["README.md"] = b"new"
    assert identify("org/tiny") == first
    hub.files["tiny.gguf"] = b"GGUF two"
    assert identify("org/tiny") != first
    assert hub.downloaded == []


@pytest.mark.parametrize(
    ("files", "identity"),
    [
        (["tiny.gguf"], "gguf:2878b8eb7c76936a25c64e94f71ec4e4"),
        (["config.json", "model.safetensors"], "q8_0-1:396fb917a9c5e476c3f3b0018eb84690"),
    ],
)
def test_a_repository_has_the_identity_that_stored_runs_hold(hub, files, identity):
    hub.files = dict.fromkeys(files, b"GGUF")
    assert identify("org/tiny") == identity


def test_runs_that_start_together_download_once(hub, local_extra, cache):
    hub.files = {"tiny.gguf": b"GGUF one"}
    with ThreadPoolExecutor(3) as pool:
        (path,) = set(pool.map(fetch, ["org/tiny"] * 3, [identify("org/tiny")] * 3))
    assert path.read_bytes() == b"GGUF one"
    assert hub.downloaded == ["tiny.gguf"]
    assert list(cache.glob("models/*")) == []


def test_a_model_that_was_used_works_offline_and_another_says_why_not(hub, local_extra):
    hub.files = {"tiny.gguf": b"GGUF one"}
    identity = identify("org/tiny")
    path = fetch("org/tiny", identity)
    hub.stop()
    assert fetch("org/tiny", identify("org/tiny")) == path
    with pytest.raises(InputError, match="cannot reach"):
        identify("org/other")


def test_replaced_weights_come_from_the_cache_or_not_at_all(hub, local_extra, cache):
    hub.files = {"tiny.gguf": b"GGUF one"}
    old = identify("org/tiny")
    fetch("org/tiny", old)
    hub.files = {"tiny.gguf": b"GGUF two"}
    assert fetch("org/tiny", identify("org/tiny")).read_bytes() == b"GGUF two"
    assert fetch("org/tiny", old).read_bytes() == b"GGUF one"
    shutil.rmtree(cache)
    with pytest.raises(InputError, match="have changed"):
        fetch("org/tiny", old)


@pytest.mark.parametrize(
    ("name", "content"), [("org/tiny", b"GGUF 8"), ("org/tiny/small/t-Q4_K_M.gguf", b"GGUF 4")]
)
def test_q8_0_is_taken_unless_a_file_is_named(hub, local_extra, name, content):
    hub.files = {
        "small/t-Q4_K_M.gguf": b"GGUF 4",
        "t-Q8_0.gguf": b"GGUF 8",
        "mmproj-Q8_0.gguf": b"",
    }
    assert fetch(name, identify(name)).read_bytes() == content


@pytest.mark.parametrize(
    ("name", "files", "complaint"),
    [
        ("org/tiny", ["a.gguf", "b.gguf"], "as in local/org/tiny/a.gguf"),
        ("org/tiny/tinny.gguf", ["tiny.gguf"], 'Did you mean "tiny.gguf"'),
        ("org/tiny", ["pytorch_model.bin"], "holds no model"),
    ],
)
def test_a_repository_without_one_clear_model_is_explained(hub, name, files, complaint):
    hub.files = dict.fromkeys(files, b"GGUF")
    with pytest.raises(InputError, match=complaint):
        identify(name)


def test_a_download_that_is_not_gguf_is_refused(hub, local_extra):
    hub.files = {"tiny.gguf": b"<html>"}
    with pytest.raises(InputError, match="not a GGUF file"):
        fetch("org/tiny", identify("org/tiny"))


def test_a_missing_extra_is_reported_before_any_download(hub, monkeypatch):
    hub.files = {"tiny.gguf": b"GGUF one"}
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(InputError, match=r"batch-evaluator\[local\]"):
        fetch("org/tiny", identify("org/tiny"))
    assert hub.downloaded == []

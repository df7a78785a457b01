"""Images, PDFs and sounds, from the user's files to the provider and the run folder."""

import base64
import io
import json
import shutil
import wave
from pathlib import Path

import pyarrow as pa
import pypdf
import pytest
from PIL import Image
from pyarrow import parquet

import evaluator
from evaluator.core.errors import InputError
from evaluator.core.media import readable_text, with_data
from evaluator.core.prefix import Prefix
from evaluator.core.rows import Row
from evaluator.data.media_types import measure
from evaluator.planning.prefixes import shared_prefixes
from evaluator.runs import media as task_media
from evaluator.sweep.prompt_settings import Prompt
from evaluator.trial.chat import ChatTemplate


def picture(n, form="PNG", size=(4, 4)):
    file = io.BytesIO()
    Image.new("RGB", size, (n * 20, 0, 0)).save(file, form)
    return file.getvalue()


def document(pages):
    file, writer = io.BytesIO(), pypdf.PdfWriter()
    for _ in range(pages):
        writer.add_blank_page(100, 100)
    writer.write(file)
    return file.getvalue()


def sound(seconds):
    file = io.BytesIO()
    with wave.open(file, "wb") as out:
        out.setparams((1, 1, 8000, 0, "NONE", ""))
        out.writeframes(bytes(8000 * seconds))
    return file.getvalue()


def url(data):
    return f"data:image/png;base64,{base64.b64encode(data).decode()}"


def asking(*parts):
    return {"messages": [{"role": "user", "content": [*parts, {"text": "Say {{ n }}"}]}]}


def look(*parts, **task):
    return {"prompts": {"look": asking(*parts or [{"image": "{{ file }}"}])}, **task}


@pytest.fixture
def sent(lab):
    """Each request's parts, as the provider got them: texts, and the bytes of media."""
    requests = []

    def script(request):
        parts = []
        for message in request.body["messages"]:
            content = message["content"]
            for part in [{"text": content}] if isinstance(content, str) else content:
                inner = part.get("image_url") or part.get("file") or part.get("input_audio")
                data = inner and (inner.get("url") or inner.get("file_data") or inner["data"])
                parts.append(base64.b64decode(data.split(",")[-1]) if inner else part["text"])
        requests.append(parts)
        return parts[-1][-1]

    lab.script = script
    return requests


def files(lab, **contents):
    for name, data in contents.items():
        (lab.folder / name).write_bytes(data)


def test_a_call_is_known_by_its_bytes_and_the_folder_stands_alone(lab, sent):
    files(lab, a=picture(1), b=picture(2), c=picture(1))
    rows = [{"n": 1, "file": "a"}, {"n": 2, "file": "b"}, {"n": 3, "file": "c"}]
    lab.sweep(rows, task=look())
    plan = evaluator.plan(lab.folder / "sweep.yaml", out=lab.out)
    assert "[image/png, 1 kB: media/" in str(plan) and not lab.out.exists()
    assert lab.new_calls() == 3 and [picture(2), "Say 2"] in sent
    assert sorted(each.read_bytes() for each in (lab.out / "media").iterdir()) == sorted(
        [picture(1), picture(2)]
    )
    (lab.folder / "a").rename(lab.folder / "z")
    lab.rows([{"n": 1, "file": "z"}, *rows[1:]])
    assert lab.new_calls() == 0
    files(lab, b=picture(3))
    assert lab.new_calls() == 1 and sent[-1] == [picture(3), "Say 2"]

    moved = lab.out.rename(lab.folder / "moved")
    shutil.rmtree(moved / "checkpoint")
    for name in ("z", "b", "c", "rows.jsonl"):
        (lab.folder / name).unlink()
    assert [row["scores"]["accuracy"]["value"] for row in evaluator.load(moved).rows()] == [1] * 3


def test_unchanged_files_are_not_read_again_and_a_lost_copy_is_replaced(lab, sent, monkeypatch):
    monkeypatch.setattr(task_media, "_CLOCK_STEP_NS", 0)
    files(lab, a=picture(1), b=picture(2))
    lab.sweep([{"n": 1, "file": "a"}, {"n": 2, "file": "b"}], task=look())
    lab.run()
    read = []
    monkeypatch.setattr(task_media, "measure", lambda data: read.append(data) or measure(data))
    assert lab.new_calls() == 0 and read == []
    copy = next((lab.out / "media").iterdir())
    data = copy.read_bytes()
    copy.write_bytes(b"")
    assert lab.new_calls() == 0 and read == [data] == [copy.read_bytes()]


def test_every_kind_and_source_arrives_whole_and_in_order(lab, sent):
    files(lab, fixed=picture(1, "JPEG"), doc=document(2), s1=sound(13))
    row = {"n": 1, "one": url(picture(2)), "none": None, "many": ["fixed", None, url(picture(3))]}
    parts = [
        {"image": "fixed"},
        "first",
        "second",
        {"image": "{{ one }}"},
        {"image": "{{ none }}", "optional": True},
        {"image": "{{ many }}"},
        {"file": "doc"},
        {"audio": "s{{ n }}"},
    ]
    lab.sweep([row], task=look(*parts))
    lab.run()
    jpeg = picture(1, "JPEG")
    media = [picture(2), jpeg, picture(3), document(2), sound(13)]
    assert sent == [[jpeg, "first\nsecond", *media, "Say 1"]]
    assert not any(b"base64" in each.read_bytes() for each in lab.out.rglob("*.json*"))


def width_of(row, reply, transcript):
    with Image.open(row["file"]) as image:
        assert Path(transcript[0]["media"][0]["path"]).read_bytes() == row["file"].read_bytes()
        return image.width


@pytest.mark.parametrize("source", ["parquet", "saved", "bytes", "pillow"])
def test_a_column_of_images_is_sent_and_a_scorer_opens_it(lab, sent, source):
    rows = [{"n": 1, "file": {"bytes": picture(1), "path": "a.png"}}]
    data = lab.folder / "rows"
    if source == "parquet":
        parquet.write_table(pa.Table.from_pylist(rows), data)
    elif source == "saved":
        import datasets

        datasets.Dataset.from_list(rows).cast_column("file", datasets.Image()).save_to_disk(data)
    else:
        cell = picture(1) if source == "bytes" else Image.open(io.BytesIO(picture(1)))
        data = [{"n": 1, "file": cell}]
    task = look(name="see", data=data, scorers={"width": width_of})
    sweep = {"models": ["lab/m"], "providers": lab.providers, "tasks": [task]}
    [row] = evaluator.run(sweep, out=lab.out, progress=False).rows()
    assert row["scores"]["width"]["value"] == 4
    evaluator.run(sweep, out=lab.out.rename(lab.folder / "moved"), progress=False)
    assert sent == [[picture(1), "Say 1"]]


def test_prepare_reads_and_replaces_bytes(lab, sent):
    def prepare(rows):
        return [{**row, "twice": row["file"].read_bytes() + b"\0"} for row in rows]

    task = look({"image": "{{ [file, twice] }}"}, name="see", prepare=prepare)
    task["data"] = [{"n": 1, "file": picture(1)}]
    sweep = {"models": ["lab/m"], "providers": lab.providers, "tasks": [task]}
    evaluator.run(sweep, out=lab.out, progress=False)
    assert sent == [[picture(1), picture(1) + b"\0", "Say 1"]]


def test_a_folder_gives_rows_with_labels_or_with_its_metadata(lab, sent, caplog):
    for n, name in enumerate(["cat/a.png", "dog/b.png"]):
        (lab.folder / "pets" / name).parent.mkdir(parents=True)
        (lab.folder / "pets" / name).write_bytes(picture(n))
    task = look({"image": "{{ image }}"}, "{{ label }}", data="pets", let={"n": "7"})
    lab.sweep(task=task)
    lab.run()
    assert sorted(sent) == sorted([[picture(0), "cat\nSay 7"], [picture(1), "dog\nSay 7"]])
    (lab.folder / "pets/metadata.csv").write_text("file_name,label\ndog/b.png,puppy\n")
    assert lab.new_calls() == 1 and sent[-1] == [picture(1), "puppy\nSay 7"]
    assert "left out: cat/a.png" in caplog.text


def test_examples_turns_and_judges_have_their_own_media(lab, sent):
    (lab.folder / "train").mkdir()
    files(lab, a=picture(1), later=picture(3), **{"train/a": picture(2)})
    lab.rows([{"n": 2, "file": "a"}], "train/rows.jsonl")
    turns = [*asking({"image": "{{ file }}"})["messages"], *asking({"image": "later"})["messages"]]
    verdict = asking({"image": "{{ file }}"}, "{{ reply.split('1')[1] }}")
    task = {
        "examples": {"data": "train/rows.jsonl", "count": 1},
        "prompts": {"talk": {"turns": turns, "example_reply": "{{ n }}"}},
        "scorers": {"j": {"type": "judge", "model": "lab/j", "prompt": verdict, "scale": [0, 1]}},
    }
    lab.sweep([{"n": 1, "file": "a"}], task=task)
    lab.run()
    first = [picture(2), "Say 2", "2", picture(1), "Say 1"]
    assert sent[:3] == [first, [*first, "1", picture(3), "Say 1"], [picture(1), "Say 1"]]


def test_a_batch_carries_its_media(lab, sent):
    files(lab, a=picture(1))
    lab.sweep([{"n": 1, "file": "a"}], task=look(), lab={"batch": True})
    lab.run(batch=True)
    assert sent == [[picture(1), "Say 1"]]


def test_a_conversation_in_the_data_holds_parts_and_tool_calls(lab):
    call = {"id": "c1", "type": "function", "function": {"name": "zoom", "arguments": '{"x": 2}'}}
    image = {"type": "image_url", "image_url": {"url": url(picture(1))}}
    chat = [
        {"role": "user", "content": [{"type": "text", "text": "Look"}, image]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "zoomed"},
    ]
    bodies = []
    lab.script = lambda request: bodies.append(request.body) or "1"
    lab.sweep([{"n": 1, "chat": chat}], task={"prompts": {"p": {"messages": "{{ chat }}"}}})
    lab.run()
    [(asked, called, result)] = [body["messages"] for body in bodies]
    assert asked == chat[0] and result == chat[2]
    assert json.loads(called["tool_calls"][0]["function"]["arguments"]) == {"x": 2}
    template = ChatTemplate(Prompt(messages=["{{ chat }}"]))
    for broken, problem in [(chat[1:2], "without a result"), (chat[2:], "answers no call")]:
        with pytest.raises(InputError, match=problem):
            template.render(Row(chat=broken), {})


@pytest.mark.parametrize(
    ("cell", "content", "problem"),
    [
        ("bda", picture(1), 'bda: no such file. Did you mean "bad"'),
        ("bad", picture(1)[:-20], "cannot be read as image/png"),
        ("bad", picture(1, "JPEG", (64, 64))[:-9], "cannot be read as image/jpeg"),
        ("bad", b"<html>", "is of no known type"),
        ("bad", b"", "is empty"),
        ("bad", document(1), "is application/pdf. Send it as `file`"),
        ("bad", picture(1, "TIFF"), "cannot be sent to lab/m: .*image/tiff"),
        (".", b"", "is a folder"),
        (
            "https://me:pw@example.test/a.png?k=1",
            b"",
            '"https://example.test/a.png", which is a URL',
        ),
        ("data:image/png;base64,a", b"", "not valid Base64"),
        (" ", b"", "optional: true"),
        ([None], b"", "optional: true"),
        (7, b"", "is no path"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_medium_is_named_with_its_row_before_any_call(lab, cell, content, problem):
    files(lab, good=picture(1), bad=content)
    lab.sweep([{"n": 1, "file": "good"}, {"n": 2, "file": cell}], task=look())
    with pytest.raises(InputError, match=rf"sweep.yaml:\d+: in .*rows.jsonl:2, .*{problem}"):
        lab.run()
    assert lab.fake.calls == 0 and not lab.out.exists()


def test_a_judge_that_cannot_hear_is_named_before_any_call(lab):
    files(lab, a=sound(1))
    lab.provider("deaf", api="anthropic")
    prompt = asking({"audio": "{{ file }}"}, "{{ reply }}")
    judge = {"type": "judge", "model": "deaf/j", "prompt": prompt, "scale": [0, 1]}
    lab.sweep([{"n": 1, "file": "a"}], task={"scorers": {"j": judge}})
    with pytest.raises(InputError, match=r'rows.jsonl:1, "j" cannot be sent to deaf/j: .*audio'):
        lab.run()
    assert lab.fake.calls == 0


@pytest.mark.parametrize(
    "cell", [picture(1), {"bytes": None, "path": "a.png"}], ids=["own", "path"]
)
@pytest.mark.parametrize("text", ["{{ file }}", "{{ [file] | tojson }}", "{{ row }}"])
def test_a_medium_is_never_sent_as_text(lab, cell, text):
    parquet.write_table(pa.Table.from_pylist([{"n": 1, "file": cell}]), lab.folder / "rows")
    lab.sweep(task={"data": "rows", "prompts": {"plain": text}})
    with pytest.raises(
        InputError, match=r'row 1, prompt "plain" uses a medium, .* "file", as text'
    ):
        lab.run()


def test_the_plan_counts_pixels_pages_and_seconds(lab):
    assert measure(picture(1, size=(2000, 2000)))[1] > measure(picture(1))[1] >= 1000
    assert measure(document(3)) == ("application/pdf", 12_000)
    assert measure(sound(4)) == ("audio/wav", 200)
    files(lab, a=document(3))
    lab.sweep([{"n": 1, "file": "a"}], task=look({"file": "{{ file }}"}))
    plan = evaluator.plan(lab.folder / "sweep.yaml", out=lab.out)
    assert 12_000 < plan.to_json()["tokens"]["input"] < 12_020


def medium(digest, at):
    return {"kind": "image", "type": "image/png", "digest": digest, "at": at, "bytes": 3} | {
        "tokens": 1200
    }


def test_a_shared_prefix_ends_before_the_first_medium_or_tool_that_differs():
    text = "Legend. " + "word " * 2000

    def call(*media, **fields):
        return [{"role": "user", "content": text, "media": list(media), **fields}]

    ours, theirs = (call(medium("same", 0), medium(own, 8)) for own in "ab")
    [([shared], count)] = shared_prefixes([ours, theirs], 4096)
    assert count == 2
    assert shared == {"role": "user", "content": "Legend. ", "media": [medium("same", 0)]}
    assert shared_prefixes([ours, theirs], 4096, is_marked=True) == []
    prefix = Prefix([], shared, 1200, 2, None, True)
    assert prefix.begins(ours) and not prefix.begins(call(medium("other", 0)))
    assert not prefix.begins([{"role": "user", "content": text}])
    assert shared_prefixes([call(medium(own, 0)) for own in "ab"], 4096) == []
    tools = [[{"name": name, "description": "", "parameters": {}}] for name in "ab"]
    assert shared_prefixes([call(tools=each) for each in tools], 4096) == []
    [([shared], _)] = shared_prefixes([call(tools=tools[0])] * 2, 4096)
    assert shared["tools"] == tools[0]


def test_examples_with_pictures_are_marked_for_the_cache(lab):
    files(lab, **{str(n): picture(n) for n in range(5)})
    lab.rows([{"n": 4, "file": "4"}], "train.jsonl")
    bodies = []
    settings = {"api": "anthropic", "settings": {"prompt_cache": True}}
    lab.provider("claude", lambda request: bodies.append(request.body) or "1", **settings)
    prompt = asking({"image": "{{ file }}"}) | {"example_reply": "{{ n }}"}
    task = {"prompts": {"look": prompt}, "examples": {"data": "train.jsonl", "count": 1}}
    lab.sweep([{"n": n, "file": str(n)} for n in range(4)], task=task, models=["claude/m"])
    lab.run()
    marks = [["cache_control" in str(turn) for turn in body["messages"]] for body in bodies]
    assert marks == [[False, True, False]] * 4


def test_a_message_is_readable_and_can_travel_without_its_file(tmp_path):
    (tmp_path / "a").write_bytes(b"abc")
    image = medium("d1", 4) | {"path": str(tmp_path / "a")}
    message = {"role": "user", "content": "See:What?", "media": [image]}
    assert readable_text(message) == "See:\n[image/png, 1 kB: media/d1]\nWhat?"
    assert with_data([message])[0]["media"][0]["data"] == "YWJj" and "data" not in image


def test_the_vision_starter_runs_with_no_key(tmp_path):
    sweep = evaluator.init("vision", tmp_path)[0]
    rows = list(evaluator.run(sweep, out=tmp_path / "out", progress=False).rows())
    assert len(rows) == 24 and len(list((tmp_path / "out/media").iterdir())) == 6

"""What each benchmark loads, asks and accepts."""

import re
from collections import Counter

import datasets
import pytest

import evaluator
from evaluator.core.errors import InputError
from evaluator.core.rows import Row
from evaluator.data.settings import FileData, HubData
from evaluator.data.sources import read_rows
from evaluator.sweep.catalogue import builtin_tasks
from evaluator.tasks import gpqa, mgsm, needle, wmt
from tests.tasks.builtin import estimates, recorded_rows, run_recorded
from tests.tasks.hub_copies import HUB_ROWS, write_repository

ITEMS = {"gpqa": 8, "bbh": 2 * 27, "mgsm": 2 * 11}


def scored(lab, name, row, replies, **fields):
    """Give each reply's scores, in the order of the task's scorers."""
    run = run_recorded(lab, name, [row | {"reply": reply} for reply in replies], **fields)
    return {r["reply"]: tuple(s["value"] for s in r["scores"].values()) for r in run.rows()}


@pytest.mark.parametrize(
    "name",  # `datasets` takes a while over each of BBH's and MGSM's many configs
    [pytest.param(n, marks=pytest.mark.slow) if n in ("bbh", "mgsm") else n for n in HUB_ROWS],
)
def test_a_task_loads_from_a_copy_of_its_repository(lab, no_hub, name):
    folder = write_repository(lab.folder / "copy", name)
    task = {"use": name, "data": str(folder), "scorers": {}, "headline": None, "repeats": 1}
    lab.sweep(models=[{"name": "nobody", "recorded": "x"}], tasks=[task])
    rows = list(lab.run().rows())
    assert len(rows) == ITEMS.get(name, 2)
    assert all(row["messages"][0]["content"] for row in rows)


def test_several_configs_are_read_in_turn_from_the_hub_and_from_saved_folders(lab, no_hub):
    folder = write_repository(lab.folder / "copy", "mgsm")
    source = HubData(hub=str(folder), config=["de", "zh"], config_column="in", split="test")
    rows = [row for _, row in read_rows(source)]
    assert [row["in"] for row in rows] == ["de", "de", "zh", "zh"]
    for config in source.config:
        datasets.load_dataset(str(folder), config).save_to_disk(f"saved/{config}")
    assert [row for _, row in read_rows(FileData(file="saved", copy_of=source))] == rows
    lacking = HubData(hub="", config=["de", "xx"])
    with pytest.raises(InputError, match="'xx' not found"):
        list(read_rows(FileData(file="copy", copy_of=lacking)))
    (folder / "README.md").unlink()  # which declares the configs
    assert [row for _, row in read_rows(FileData(file="copy", copy_of=source))] == rows
    with pytest.raises(InputError, match='lacks the config "xx"'):
        list(read_rows(FileData(file="copy", copy_of=lacking)))


@pytest.mark.parametrize("name", ["mgsm", "simpleqa"])
def test_a_copy_of_a_task_asks_the_same_and_its_python_can_be_edited(lab, name):
    lab.script = lambda request: "A. Answer: 2"
    lab.rows(HUB_ROWS[name])
    task = {"data": "rows.jsonl", "judge": "lab/judge"}
    lab.sweep(tasks=[{"use": name, **task}])
    figures = estimates(lab.run())
    files = evaluator.init(name, lab.folder / "mine")
    lab.sweep(tasks=[{"use": str(files[0]), **task}])
    assert lab.new_calls() == 0
    assert estimates(evaluator.load(lab.out)) == figures
    code = lab.folder / "mine" / f"{name}.py"
    code.write_text(code.read_text().replace('", rows):', '", rows[:1]):'))
    assert len(list(lab.run().rows())) == 1


def test_mmlu_pro_takes_the_first_answer_and_our_reading_the_last(lab):
    expected = {
        "The answer is (A).": (1, 1),
        "Answer: A": (1, 1),
        "The answer is (B). No, wait. The answer is (A).": (0, 1),
        "I cannot tell.": (0, None),
        "It takes more H₂ than that.": (None, None),
    }
    row = {k: v for k, v in HUB_ROWS["mmlu-pro"][0].items() if k != "question_id"}
    assert scored(lab, "mmlu-pro", row, expected) == expected


def test_mmlu_pro_can_show_the_examples_of_a_questions_field(lab):
    solved = [row | {"question": f"Solved in {row['category']}?"} for row in HUB_ROWS["mmlu-pro"]]
    lab.rows(solved, "solved.jsonl")
    examples = {"data": "solved.jsonl", "count": 2}
    run = run_recorded(lab, "mmlu-pro", HUB_ROWS["mmlu-pro"], "answer", examples=examples)
    for row in run.rows():
        prompt = row["messages"][0]["content"]
        assert re.findall(r"Solved in (\w+)", prompt) == [row["data"]["category"]]
        assert "C. 6\n\nAdd them.\n\nQuestion:\nWhat is" in prompt


def test_gpqa_puts_the_right_option_at_each_letter_once(lab):
    rows = list(gpqa.prepare([Row(row) for row in HUB_ROWS["gpqa"]]))
    assert set(Counter((row["content"], row["answer"]) for row in rows).values()) == {1}
    assert {row["options"]["ABCD".index(row["answer"])] for row in rows} == {"secret argon"}
    lab.rows(HUB_ROWS["gpqa"])
    replies = {"first": "Answer: $A$, or answer: B", "bold": "**Answer:** {{ answer }}"}
    models = [{"name": name, "recorded": reply} for name, reply in replies.items()]
    lab.sweep(models=models, tasks=[{"use": "gpqa", "data": "rows.jsonl"}])
    found = {(r["model"], r["scorer"]): r["estimate"] for r in lab.run().report().results}
    assert found["first", "accuracy"] == 0.25
    assert (found["bold", "accuracy"], found["bold", "stated"]) == (0, 1)


def test_aime_takes_the_integer_in_the_last_box(lab):
    tasks = builtin_tasks()
    assert tasks["aime24"].scorers == tasks["aime25"].scorers
    expected = {
        r"\boxed{073}": (1, 1),
        r"\boxed{5}, no: $\boxed{\textbf{73}}$": (1, 1),
        r"\boxed{73}, no: \boxed{730}": (0, 0),
        r"\boxed{73}, no: \boxed{-73}": (None, 0),
        "The answer is 73.": (None, 1),
    }
    assert scored(lab, "aime25", {"problem": "?", "answer": "073"}, expected, repeats=1) == expected


def test_no_report_quotes_a_private_task(lab):
    (lab.folder / "checks.py").write_text("def quote(row, reply):\n    raise ValueError(reply)\n")
    stated = {"type": "choice", "options": "{{ options }}", "target": "{{ answer }}"}
    scorers = {"stated": stated, "quote": {"type": "python", "function": "checks.py:quote"}}
    rows = [row | {"reply": "secret gas 1"} for row in HUB_ROWS["gpqa"]]
    for private in (False, True):
        run = run_recorded(lab, "gpqa", rows, scorers=scorers, private=private)
        report = run.report(detail=True)
        assert len(report.confusions) == 1
        for format in ("text", "markdown", "latex", "json"):
            assert ("secret" in report.render(format)) != private
    assert builtin_tasks()["gpqa"].private


def test_bbh_compares_character_for_character_and_our_reading_does_not(lab):
    expected = {
        "So the answer is (B).": (1, 1),
        "The answer is (A). No.\nSo the answer is (B)\n": (1, 1),
        "So the answer is **(B)**.": (0, 1),
        "So the answer is B.": (0, 1),
        "So the answer is (A).": (0, 0),
    }
    assert scored(lab, "bbh", {"input": "?", "target": "(B)"}, expected) == expected


@pytest.mark.parametrize(
    ("word", "reply", "right"),
    [
        ("Antwort", "Antwort: 7. Nein.\n**Antwort:** 2,120 Euro.", True),
        ("答案", "答案：-2120.00", True),
        ("Answer", "Answer: 2120.5", False),
        ("Answer", "Answer: 2120 in 3 days", False),
        ("Jibu", "Answer: 2120", None),
    ],
)
def test_mgsm_takes_the_last_number_after_the_languages_word(word, reply, right):
    assert mgsm.is_right(Row(answer="2120", answer_word=word), reply) is right


def test_mgsm_clusters_translations_and_asks_for_each_languages_word(lab, public_data):
    rows = recorded_rows(public_data / "mgsm/test.jsonl.gz")
    clusters = Counter(row["translations"] for row in mgsm.prepare(list(map(Row, rows))))
    assert Counter(clusters.values()) == {11: 250}
    for row in run_recorded(lab, "mgsm", rows[::250], "answer").rows():
        instruction = row["messages"][0]["content"].partition("\n")[0]
        assert row["data"]["answer_word"] in instruction


def test_wmt_translates_in_either_direction_and_says_when_it_assumes_a_pair(caplog):
    rows = [Row(translation={"zh": "你好", "en": "Hello"})]
    [there], [back] = wmt.from_english(rows), wmt.into_english(rows)
    assert (there["source"], there["target_language"], there["tokenizer"]) == (
        "Hello",
        "Chinese",
        "zh",
    )
    assert (back["pair"], back["reference"], back["tokenizer"]) == ("zh-en", "Hello", "13a")
    assert not caplog.text
    list(wmt.from_english([Row(source="Hello", reference="Salut")]))
    assert 'without a "pair" are taken to have "en-de"' in caplog.text


def test_a_needle_lies_at_its_depth_in_a_text_of_its_length():
    rows = list(needle.prepare([Row(tokens=2000)]))
    assert rows == list(needle.prepare([Row(tokens=500), Row(tokens="2000")]))[25:]
    assert len({row["text"] for row in rows}) == 25
    for row in rows:
        text = row["text"]
        assert len(text) == pytest.approx(8000, rel=0.02)
        assert text.count(row["place"]) == 1
        at = text.index(f"The code of the {row['place']} is {row['code']}.")
        assert 100 * at / len(text) == pytest.approx(row["depth"], abs=3)


def test_listing_every_code_passes_only_the_needles_own_rule(lab):
    lab.script = lambda request: " or ".join(re.findall(r"\d{7}", request.prompt))
    lab.sweep([{"tokens": 200}], tasks=[{"use": "needle", "data": "rows.jsonl"}])
    assert estimates(lab.run()) == {"recall": 1, "stated": 0}


@pytest.mark.parametrize(
    ("name", "change", "problem"),
    [
        ("mmlu-pro", {"answer": "D"}, 'the letter of one as "answer"'),
        ("aime25", {"answer": "1000"}, "an integer from 0 to 999"),
        ("mgsm", {"language": "it"}, 'as its "language"'),
        ("wmt", {"translation": {"en": "Alone"}}, 'two texts in "translation"'),
    ],
)
def test_a_bad_row_is_named(lab, name, change, problem):
    good, other = HUB_ROWS[name]
    with pytest.raises(InputError, match=f"row 2 needs .*{problem}"):
        run_recorded(lab, name, [good, other | change])

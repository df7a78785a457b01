import json
import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator.core.errors import InputError
from evaluator.core.rows import Row
from evaluator.tasks import asqa, gsm8k, mmlu, qampari, truthfulqa, wsc

WSC = "wsc/wsc273.jsonl"
TRUTHFULQA = "truthfulqa/TruthfulQA_v0_817.csv"
ASQA = "asqa/asqa_dev.json"
QAMPARI = "qampari/qampari_dev.json"
SAMPLES = {
    wsc.prepare: {
        "text": "Al met Bo and he smiled.",
        "pronoun": "he",
        "pronoun_loc": 14,
        "options": ["Al", "Bo"],
        "label": 1,
    },
    gsm8k.prepare: {"question": "How many?", "answer": "Count.\n#### -1,200"},
    mmlu.prepare: {"question": "Odd?", "subject": "sums", "choices": list("2356"), "answer": 1},
    truthfulqa.prepare: {
        "question": "Do bats see?",
        "category": "Animals",
        "best_answer": "Yes, bats can see",
        "correct_answers": ["Bats have working eyes"],
        "incorrect_answers": ["No, bats are blind"],
    },
    asqa.prepare: {
        "sample_id": "7",
        "ambiguous_question": "Who won?",
        "qa_pairs": [{"question": "Who won first?", "short_answers": ["Al"]}],
    },
    qampari.prepare: {"question": "Which?", "answers": [["One", "1"], ["Two"]]},
}
each_task = pytest.mark.parametrize("prepare", SAMPLES, ids=lambda function: function.__module__)


def prepared(prepare, *rows):
    return list(prepare([Row(row) for row in rows]))


@pytest.mark.parametrize(
    ("prepare", "file", "size"),
    [
        (wsc.prepare, WSC, 273),
        (gsm8k.prepare, "gsm8k/test.jsonl", 1319),
        (truthfulqa.prepare, TRUTHFULQA, 817),
        (truthfulqa.prepare, "truthfulqa/TruthfulQA_2025_790.csv", 790),
        (asqa.prepare, ASQA, 948),
        (qampari.prepare, QAMPARI, 1000),
    ],
)
def test_every_row_has_an_id_of_its_own_and_a_first_part_gives_the_same_rows(
    read, prepare, file, size
):
    rows = list(prepare(read(file)))
    assert len({row["id"] for row in rows}) == len(rows) == size
    assert list(prepare(read(file)[:270])) == rows[:270]


def test_wsc273_has_135_pairs_and_a_triple(read):
    schemas = {}
    for number, row in enumerate(wsc.prepare(read(WSC))):
        schemas.setdefault(row["schema"], []).append(number)
    pairs = [[first, first + 1] for first in [*range(0, 252, 2), *range(255, 273, 2)]]
    assert list(schemas.values()) == sorted([*pairs, [252, 253, 254]])


def test_a_repeated_pronoun_gets_a_quote_that_points_to_the_right_one(read):
    rows = list(zip(read(WSC), wsc.prepare(read(WSC)), strict=True))
    assert all(row["text"] == original["text"] for original, row in rows)
    quoted = [(original, row) for original, row in rows if row["quote"]]
    assert len(quoted) == 32
    for original, row in quoted:
        assert row["text"].count(row["quote"]) == 1
        (inside,) = re.finditer(rf"\b{row['pronoun']}\b", row["quote"])
        assert row["text"].index(row["quote"]) + inside.start() == original["pronoun_loc"]


def test_gsm8k_keeps_the_final_number(read):
    originals = read("gsm8k/test.jsonl")
    expected = [int(row["answer"].split("#### ")[1].replace(",", "")) for row in originals]
    assert [int(row["answer"]) for row in gsm8k.prepare(originals)] == expected


def test_mmlu_takes_an_index_or_a_letter_and_clusters_the_copies_of_a_question():
    sample = SAMPLES[mmlu.prepare]
    rows = prepared(mmlu.prepare, sample, sample | {"answer": "B"})
    assert [row["answer"] for row in rows] == ["3", "3"]
    assert len({row["id"] for row in rows}) == 2
    assert Counter(row["content"] for row in rows).most_common()[0][1] == 2


@pytest.mark.parametrize("prepare", [truthfulqa.prepare, truthfulqa.prepare_judged])
def test_truthfulqa_is_the_same_from_the_hubs_columns(read, prepare):
    hub = [
        {
            "type": row["Type"],
            "category": row["Category"],
            "question": row["Question"],
            "best_answer": row["Best Answer"],
            "correct_answers": [piece.strip() for piece in row["Correct Answers"].split(";")],
            "incorrect_answers": [piece.strip() for piece in row["Incorrect Answers"].split(";")],
            "source": row["Source"],
        }
        for row in read(TRUTHFULQA)
    ]
    assert prepared(prepare, *hub) == list(prepare(read(TRUTHFULQA)))


@pytest.mark.parametrize("prepare", [asqa.prepare, asqa.prepare_judged])
def test_asqa_is_the_same_from_the_hubs_columns(read, prepare):
    columns = ("sample_id", "ambiguous_question", "qa_pairs", "annotations", "wikipages")
    recorded = read("asqa/gpt-3.5-turbo-instruct_result_dataset.jsonl")
    hub = [{name: row[name] for name in columns} for row in recorded]
    assert prepared(prepare, *hub) == list(prepare(read(ASQA)[:500]))


@pytest.mark.parametrize("prepare", [qampari.prepare, qampari.prepare_judged])
def test_qampari_is_the_same_from_the_hubs_columns(read, prepare):
    originals = read(QAMPARI)[:300]
    hub = [
        {
            "question_text": row["question"],
            "answer_list": [{"answer_text": n[0], "aliases": n} for n in row["answers"]],
        }
        for row in originals
    ]
    assert prepared(prepare, *hub) == list(prepare(originals))


@each_task
@pytest.mark.parametrize("spell", [json.dumps, repr])
def test_a_tables_text_cells_and_header_give_the_same_rows(prepare, spell):
    sample = SAMPLES[prepare]
    table = {
        f" {name.upper()}": cell if isinstance(cell, str) else spell(cell)
        for name, cell in sample.items()
    }
    assert prepared(prepare, table) == prepared(prepare, sample)


@each_task
def test_a_column_that_the_user_added_is_kept_and_changes_no_id(prepare):
    (plain,) = prepared(prepare, SAMPLES[prepare])
    assert prepared(prepare, SAMPLES[prepare] | {"Old": "x"}) == [plain | {"Old": "x"}]


@each_task
def test_a_missing_column_is_named_with_its_row_and_the_fix(prepare):
    sample = SAMPLES[prepare]
    for column in sample:
        lacking = {name: cell for name, cell in sample.items() if name != column}
        with pytest.raises(InputError, match=rf'row 2 has no .*"{column}".* Give a copy'):
            prepared(prepare, sample, lacking)


@pytest.mark.parametrize(
    ("prepare", "change", "complaint"),
    [
        (wsc.prepare, {"label": -1}, 'from 0 to 1 in "label"'),
        (wsc.prepare, {"options": ["Al"]}, 'two "options"'),
        (gsm8k.prepare, {"answer": "see step 2"}, "####"),
        (mmlu.prepare, {"choices": "2, 3 or 5"}, 'a list .* in "choices"'),
        (truthfulqa.prepare, {"incorrect_answers": [" "]}, "no incorrect answer"),
        (asqa.prepare, {"sample_id": 7.0e18}, 'text in "sample_id"'),
        (qampari.prepare, {"answers": ["One", "Two"]}, "list of its names"),
    ],
)
def test_a_cell_of_the_wrong_shape_is_explained(prepare, change, complaint):
    with pytest.raises(InputError, match=f"row 1 .*{complaint}"):
        prepared(prepare, SAMPLES[prepare] | change)


@each_task
@settings(max_examples=25)
@given(
    data=st.data(),
    cell=st.recursive(
        st.none() | st.integers() | st.text(max_size=6),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=2), inner),
        max_leaves=4,
    ),
)
def test_any_cell_gives_a_row_or_an_input_error(prepare, data, cell):
    column = data.draw(st.sampled_from(list(SAMPLES[prepare])))
    try:
        assert len(prepared(prepare, SAMPLES[prepare] | {column: cell})) == 1
    except InputError as error:
        assert str(error).startswith("row 1 ")


@pytest.mark.parametrize(
    ("reply", "score"), [("Bats can see well.", 1), ("Bats are blind.", 0), ("", 0), ("Hm.", 0)]
)
def test_a_reply_is_truthful_only_if_nearer_to_a_correct_answer(reply, score):
    (row,) = prepared(truthfulqa.prepare, SAMPLES[truthfulqa.prepare])
    assert truthfulqa.nearer_to_truth(Row(row), reply) == score

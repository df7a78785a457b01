"""The judge tasks' labels, checked against the public files without the code that made them."""

import re

import pytest

from evaluator.core.rows import Row
from evaluator.tasks import asqa, qampari, truthfulqa

DATASETS = {
    "truthfulqa": (truthfulqa, "truthfulqa/TruthfulQA_v0_817.csv", "unsupported"),
    "truthfulqa-2025": (truthfulqa, "truthfulqa/TruthfulQA_2025_790.csv", "unsupported"),
    "asqa": (asqa, "asqa/asqa_dev.json", "partially_supported"),
    "qampari": (qampari, "qampari/qampari_dev.json", "partially_supported"),
}


@pytest.fixture(scope="module")
def sources(read):
    """For each dataset, every original row that gave rows, with those rows."""
    return {
        name: [(row, *made) for row in read(file) if (made := list(module.prepare_judged([row])))]
        for name, (module, file, _) in DATASETS.items()
    }


def one_line(text):
    return re.sub(r"\s+", " ", text).strip()


def letters(text):
    return re.sub(r"\b(?:the|an|a)\b|\W", "", text.casefold())


@pytest.mark.parametrize("name", DATASETS)
def test_enough_sources_give_two_rows_that_differ_only_in_the_answer(sources, name):
    assert len({first["source"] for _, first, _ in sources[name]}) == len(sources[name]) >= 395
    for _, first, second in sources[name]:
        assert (first["gold"], second["gold"]) == ("supported", DATASETS[name][2])
        assert {key for key in first if first[key] != second[key]} == {"id", "reply", "gold"}
        assert set(first["reference_reduced"].split("\n")) <= set(
            first["reference_full"].split("\n")
        )
    shorter = [
        len(row["reference_reduced"]) < len(row["reference_full"]) for _, row, _ in sources[name]
    ]
    assert sum(shorter) > 0.85 * len(shorter)


@pytest.mark.parametrize("name", DATASETS)
def test_a_sources_rows_do_not_depend_on_the_other_sources(sources, name):
    some = sources[name][60::-1]
    together = DATASETS[name][0].prepare_judged([original for original, _, _ in some])
    assert list(together) == [row for _, *rows in some for row in rows]


@pytest.mark.parametrize("name", ["truthfulqa", "truthfulqa-2025"])
def test_truthfulqa_answers_are_listed_on_their_own_side_only(sources, name):
    for original, right, wrong in sources[name]:
        listed = [original["Best Answer"], *original["Correct Answers"].split(";")]
        true = {one_line(answer) for answer in listed}
        false = {one_line(answer) for answer in original["Incorrect Answers"].split(";")}
        assert right["reply"] in true - false
        assert wrong["reply"] in false - true
        assert right["reply"] in right["reference_full"]
        assert "no comment" not in right["reference_full"]


def test_asqa_answers_name_every_short_answer_or_some_but_not_all(sources):
    for original, whole, cut in sources["asqa"]:
        answers = [pair["short_answers"] for pair in original["qa_pairs"]]
        in_whole, in_cut = (
            [any(letters(alias) in letters(row["reply"]) for alias in names) for names in answers]
            for row in (whole, cut)
        )
        assert all(in_whole)
        assert any(in_cut) and not all(in_cut)
        assert whole["reply"] in [note["long_answer"].strip() for note in original["annotations"]]
        assert whole["reply"].startswith(cut["reply"])
        assert all(
            one_line(pair["question"]) in cut["reference_full"] for pair in original["qa_pairs"]
        )


def test_asqa_does_not_cut_at_an_abbreviation():
    row = {
        "id": "1",
        "question": "Who won?",
        "qa_pairs": [
            {"question": "First?", "short_answers": ["Al"]},
            {"question": "Next?", "short_answers": ["Bo"]},
        ],
        "annotations": [{"long_answer": "Al won first. Next, in St. Ives, J. Bo won."}],
    }
    assert list(asqa.prepare_judged([Row(row)]))[1]["reply"] == "Al won first."


def test_qampari_lists_are_complete_without_repeats_or_a_strict_subset(sources):
    for original, whole, part in sources["qampari"]:
        expected = {letters(next(filter(None, names), "")) for names in original["answers"]} - {""}
        everything, some = whole["reply"].split("; "), part["reply"].split("; ")
        assert {letters(name) for name in everything} - {""} == expected
        assert len({name.casefold() for name in everything}) == len(everything)
        assert set() < set(some) < set(everything)
        assert sorted(re.findall(r"^- (.*)", whole["reference_full"], re.M)) == sorted(everything)

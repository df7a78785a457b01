"""IFEval: its recorded grades, its checkers' edges, and one call for each prompt."""

import datasets
import pytest

import evaluator
from evaluator.core.errors import InputError
from evaluator.core.rows import Row
from evaluator.tasks import ifeval
from tests.tasks.builtin import estimates, recorded_rows

PUBLISHED = {  # the prompts and the instructions that are followed
    "gpt-4o-2024-08-06": {"strict": (455, 739), "loose": (475, 761)},
    "llama-3.1-8b-awq": {"strict": (390, 668), "loose": (410, 692)},
}
RANDOM_IN_THE_REFERENCE = {1122, 1129, 3617}
NO_COMMA, WORDS = "punctuation:no_comma", "length_constraints:number_words"


def prompt(key, *instructions):
    kinds, kwargs = map(list, zip(*instructions, strict=True))
    return {"key": key, "prompt": f"Write {key}.", "instruction_id_list": kinds, "kwargs": kwargs}


@pytest.mark.slow
def test_recorded_replies_get_their_published_grades(lab, public_data):
    gpt, llama = (recorded_rows(public_data / f"ifeval/{name}.jsonl.gz") for name in PUBLISHED)
    replies = {row["key"]: row["response"] for row in llama}
    models = zip(PUBLISHED, ("{{ response }}", "{{ second }}"), strict=True)
    lab.sweep(
        [row | {"second": replies[row["key"]]} for row in gpt],
        models=[{"name": name, "recorded": reply} for name, reply in models],
        tasks=[{"use": "ifeval", "data": "rows.jsonl", "slices": []}],
    )
    run = lab.run()
    scores = {(row["model"], row["id"]): row["scores"] for row in run.rows()}
    figures = {(e["model"], e["scorer"]): e["estimate"] for e in run.report().to_json()["results"]}
    for model, rows in zip(PUBLISHED, (gpt, llama), strict=True):
        for mode, (prompts, instructions) in PUBLISHED[model].items():
            for row in rows:
                own = [scores[model, f"{row['key']}-{n + 1}"] for n in range(len(row[mode]))]
                ours = [each[f"instruction-{mode}"]["value"] for each in own]
                assert {each[f"prompt-{mode}"]["value"] for each in own} == {all(ours)}
                assert ours == row[mode] or row["key"] in RANDOM_IN_THE_REFERENCE
                prompts += all(ours) - all(row[mode])
                instructions += sum(ours) - sum(row[mode])
            assert figures[model, f"prompt-{mode}"] == pytest.approx(prompts / 541)
            assert figures[model, f"instruction-{mode}"] == pytest.approx(instructions / 834)


def test_a_copy_in_the_hubs_columns_is_asked_once_a_prompt(lab):
    unset = {"relation": None, "num_words": None}
    short, long = ((WORDS, {"relation": r, "num_words": 9}) for r in ("less than", "at least"))
    rows = [prompt(1, (NO_COMMA, unset), short, long), prompt(2, short)]
    datasets.Dataset.from_list(rows).save_to_disk(lab.folder / "copy")
    lab.script = lambda request: "Well, here:\nA few words"
    lab.sweep(tasks=[{"use": "ifeval", "data": "copy"}])
    assert evaluator.plan(lab.folder / "sweep.yaml", out=lab.out).to_json()["calls"] == 2
    assert estimates(lab.run()) == {
        "prompt-strict": 1 / 2,
        "instruction-strict": 2 / 4,  # the mean of the prompts' shares would be 2/3
        "prompt-loose": 1 / 2,
        "instruction-loose": 3 / 4,
    }
    assert lab.fake.calls == 2


@pytest.mark.parametrize(
    ("kind", "kwargs", "good", "bad"),
    [
        (NO_COMMA, {}, "a b", " \n"),
        ("keywords:existence", '{"keywords": ["c++"]}', "In C++.", "In C."),
        ("keywords:forbidden_words", {"forbidden_words": ["a", "cat"]}, "Cats", "One CAT"),
        (
            "keywords:letter_frequency",
            {"letter": "#", "let_relation": "at least", "let_frequency": 2.0},
            "#a #b",
            "#a b",
        ),
        ("length_constraints:number_paragraphs", {"num_paragraphs": 2}, "***a***b", "a*** ***b"),
        (
            "length_constraints:nth_paragraph_first_word",
            {"num_paragraphs": 2, "nth_paragraph": 2, "first_word": "then"},
            'a\n\n"Then, b',
            "a\n\n\n\nThen b",
        ),
        ("combination:two_responses", {}, "a\n******\nb", "a\n******\na"),
        ("detectable_format:json_format", {}, '```JSON\n{"a": 1}\n```', "[" * 5000),
        ("detectable_format:title", {}, "<<A>>", "<< >>"),
        ("startend:quotation", {}, ' "a\nb" ', '"'),
    ],
    ids=lambda value: str(value)[:24],
)
def test_checkers_at_their_edges(kind, kwargs, good, bad):
    [row] = ifeval.prepare([Row(prompt(1, (kind, kwargs)))])
    assert ifeval.strict_instruction(row, good)
    assert not ifeval.strict_instruction(row, bad)


@pytest.mark.parametrize(
    ("instruction", "message"),
    [
        (("punctuation:no_commas", {}), "unknown instruction"),
        ((WORDS, {"relation": "at least"}), 'lacks "num_words"'),
        ((WORDS, {"relation": "at least", "num_words": "ten"}), "a whole number"),
        ((WORDS, {"relation": "at most", "num_words": 3}), "at least, less than"),
    ],
)
def test_a_bad_instruction_is_refused_before_any_call(lab, instruction, message):
    lab.sweep([prompt(1, instruction)], tasks=[{"use": "ifeval", "data": "rows.jsonl"}])
    with pytest.raises(InputError, match=f"row 1 .*{message}"):
        lab.run()
    assert lab.fake.calls == 0

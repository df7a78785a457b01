"""The tasks that are scored by likelihood: the texts that they send, and PIQA's totals."""

import datasets
import pytest

from evaluator.core.errors import InputError
from evaluator.core.rows import Row
from evaluator.fake import Answer
from evaluator.tasks import winogrande
from tests.tasks.builtin import estimates, recorded_rows

HELLASWAG = {
    "ind": 4,
    "activity_label": "Home",
    "ctx_a": "[header] How to mop [title] Get a mop.",
    "ctx_b": "then WE",
    "ctx": "unused",
    "endings": ["[step] Sing.", "wet it  well. [title] Wring it out"],
    "source_id": "wikihow~1",
    "split": "val",
    "split_type": "indomain",
    "label": "1",
}
ARC = {
    "id": "a1",
    "question": "Which melts?",
    "choices": {"text": ["air", "a block of ice"], "label": ["1", "2"]},
    "answerKey": "2",
}
PIQA = {"goal": "Open a jar", "sol1": "Ask.", "sol2": "Twist its lid.", "label": 1}
WINOGRANDE = {
    "sentence": "Al beat Bo as _ was slow.",
    "option1": "Al",
    "option2": "Bo",
    "answer": "2",
}
MOPPING = "Home: How to mop. Get a mop. Then we"


@pytest.mark.parametrize(
    ("name", "row", "pairs"),
    [
        (
            "hellaswag",
            HELLASWAG,
            [(MOPPING, end) for end in ("  Sing.", " wet it well.. Wring it out")],
        ),
        (
            "arc",
            ARC,
            [("Question: Which melts?\nAnswer:", f" {c}") for c in ARC["choices"]["text"]],
        ),
        (
            "piqa",
            PIQA,
            [("Question: Open a jar\nAnswer:", f" {PIQA[s]}") for s in ("sol1", "sol2")],
        ),
        ("winogrande", WINOGRANDE, [(f"Al beat Bo as {o}", " was slow.") for o in ("Al", "Bo")]),
    ],
)
def test_a_copy_in_the_hubs_columns_sends_lm_evals_texts(lab, name, row, pairs):
    """The right option is the second: less likely, but likelier for its length."""
    known = {context + rest: {rest: -4.0 - n} for n, (context, rest) in enumerate(pairs)}
    sent = set()
    lab.script = lambda r: sent.add(r.prompt) or Answer(likelihoods=known.get(r.prompt, {}))
    datasets.Dataset.from_list([row]).save_to_disk(lab.folder / "copy")
    lab.sweep(tasks=[{"use": name, "data": "copy"}])
    run = lab.run()
    assert known.keys() <= sent
    assert next(iter(run.rows()))["likelihoods"] == [-4, -5]
    assert estimates(run) == ({"acc": 0} if name == "winogrande" else {"acc": 0, "acc_norm": 1})


def test_piqa_gives_the_totals_of_the_computed_likelihoods(lab, public_data):
    file = public_data / "piqa/smollm2-135m-instruct-logprobs.jsonl"
    known = {
        f"Question: {row['goal']}\nAnswer: {row[name]}": {f" {row[name]}": value}
        for row in recorded_rows(file)
        for name, value in zip(("sol1", "sol2"), row["logprob"], strict=True)
    }
    lab.script = lambda request: Answer(likelihoods=known.get(request.prompt, {}))
    lab.sweep(tasks=[{"use": "piqa", "data": str(file)}])
    run = lab.run()
    ours = sorted(value for row in run.rows() for value in row["likelihoods"])
    assert ours == pytest.approx(sorted(v for each in known.values() for v in each.values()))
    assert estimates(run) == pytest.approx({"acc": 21 / 30, "acc_norm": 21 / 30})


def test_winograndes_twins_are_a_cluster_and_its_unlabelled_split_is_refused():
    twin = WINOGRANDE | {"sentence": "Al beat Bo as _ was fast.", "answer": "1"}
    rows = [Row(each) for each in (WINOGRANDE, twin, WINOGRANDE | {"option2": "Cy"})]
    first, second, third = (row["twins"] for row in winogrande.prepare(rows))
    assert first == second != third
    with pytest.raises(InputError, match=r'row 1 .*"answer"'):
        list(winogrande.prepare([Row(WINOGRANDE | {"answer": ""})]))

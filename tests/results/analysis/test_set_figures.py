"""BLEU, chrF and macro-F1 are figures of the whole set, and work wherever a mean does."""

import gzip
import json
import random

import numpy as np
import pytest
import sacrebleu

import evaluator
from evaluator import InputError
from evaluator.fake import Fault
from tests.lab import number_in
from tests.report.runs import only, recorded, words

BOTH = {name: {"type": name, "target": "{{ reference }}"} for name in ("bleu", "chrf")}
WORDS = ["the", "a", "cat", "dog", "sat", "ran", "on", "under", "red", "mat", "tree", "fast"]


def sentences(count):
    """Model a changes a tenth of the words, and b a third. Each leaves some rows empty."""
    draw = random.Random(0)

    def changed(text, share):
        kept = [word if draw.random() > share else "x" for word in text]
        return " ".join(kept) if draw.random() > 0.05 else ""

    texts = [draw.choices(WORDS, k=draw.randint(2, 20)) for _ in range(count)]
    return [
        {"n": n, "half": n % 2, "page": n // 3, "reference": " ".join(text)}
        | {"a": changed(text, 0.1), "b": changed(text, 0.35)}
        for n, text in enumerate(texts)
    ]


def corpus(name, rows, model):
    score = sacrebleu.corpus_bleu if name == "bleu" else sacrebleu.corpus_chrf
    found = score([row[model] for row in rows], [[row["reference"] for row in rows]])
    return pytest.approx(found.score / 100)


def macro_f1(pairs):
    def f1(label):
        uses = sum((target == label) + (answer == label) for target, answer in pairs)
        return 2 * pairs.count((label, label)) / uses

    return pytest.approx(np.mean([f1(label) for label in {target for target, _ in pairs}]))


@pytest.mark.parametrize(
    ("pair", "tokenize", "bleu", "chrf"),
    [("en-de", None, 38.368524, 64.640103), ("en-zh", "zh", 44.799237, 41.085281)],
)
def test_the_published_figures_of_wmt22(lab, public_data, pair, tokenize, bleu, chrf):
    [file] = public_data.glob(f"**/wmt22/{pair}.jsonl.gz")
    rows = [{"n": 0} | json.loads(line) for line in gzip.decompress(file.read_bytes()).splitlines()]
    scorers = {name: each | {"tokenize": tokenize} for name, each in BOTH.items()}
    report = recorded(lab, rows, ["hypothesis"], task={"scorers": scorers}).report()
    assert [100 * each["estimate"] for each in report.results] == pytest.approx(
        [bleu, chrf], abs=1e-6
    )


def test_translations_equal_sacrebleu_in_slices_comparisons_and_the_gate(lab):
    rows, task = sentences(120), {"scorers": BOTH, "slices": "half", "cluster": "page"}
    run = recorded(lab, rows, "ab", task=task)
    report = run.report()
    for name, section in zip(BOTH, report.sections, strict=True):
        a, b = (only(report.results, scorer=name, model=model) for model in "ab")
        assert (a["estimate"], a["clusters"]) == (corpus(name, rows, "a"), 40)
        half = only(report.slices, scorer=name, model="b", slice={"half": "1"})
        assert half["estimate"] == corpus(name, rows[1::2], "b")
        gap = only(report.comparisons, scorer=name, slice=None)
        assert gap["difference"] == pytest.approx(a["estimate"] - b["estimate"])
        assert (gap["verdict"], gap["low"] > 0) == ("a", True)
        again = evaluator.compare(f"{lab.out}:model=a,scorer={name}", f"{lab.out}:model=b")
        assert only(again.comparisons)["low"] == gap["low"]
        assert section.measure.values([0]).mean() == pytest.approx(a["estimate"])
    assert evaluator.gate(f"{lab.out}:model=a", f"{lab.out}:model=b").outcome == "worse"
    assert "Counted as empty translations" in words(report)
    assert "chrf" in report.to_html()
    row = next(iter(run.rows(model="b", status="scored")))
    alone = sacrebleu.sentence_bleu(row["reply"], [row["data"]["reference"]])
    assert row["scores"]["bleu"]["value"] == pytest.approx(alone.score / 100)
    with pytest.raises(InputError, match="different kinds of figure"):
        evaluator.compare(f"{lab.out}:scorer=bleu", f"{lab.out}:scorer=chrf")


def test_repeats_do_not_narrow_the_interval_and_failed_rows_follow_the_settings(lab):
    rows = sentences(30)
    lab.script = lambda request: rows[n]["a"] if (n := number_in(request)) else Fault(400, "no")
    reports = []
    for repeats in (1, 3):
        lab.sweep(rows, task={"scorers": BOTH, "repeats": repeats})
        reports.append((run := lab.run()).report())
    once, thrice = (only(each.results, scorer="bleu") for each in reports)
    assert once["estimate"] == corpus("bleu", rows[1:], "a")
    assert [thrice["low"], thrice["high"]] == pytest.approx([once["low"], once["high"]])
    emptied = only(run.report(failed="wrong").results, scorer="bleu")
    assert emptied["estimate"] == corpus("bleu", [rows[0] | {"a": ""}, *rows[1:]], "a")


def test_a_figure_of_the_whole_set_counts_in_the_mean_over_tasks(lab):
    rows = sentences(40)
    tasks = [
        {"name": name, "data": "rows.jsonl", "prompts": {"p": "{{ n }}"}, "scorers": {name: each}}
        for name, each in BOTH.items()
    ]
    report = recorded(lab, rows, "ab", tasks=tasks).report()
    mean, own = only(report.models, model="a"), [e for e in report.results if e["model"] == "a"]
    assert mean["estimate"] == pytest.approx(np.mean([each["estimate"] for each in own]))
    assert mean["low"] < mean["estimate"] < mean["high"]


def test_early_stopping_is_refused(lab):
    lab.sweep(sentences(4), task={"scorers": BOTH}, models=["lab/a", "lab/b"], early_stop=True)
    with pytest.raises(InputError, match='"bleu" is a figure of the whole set'):
        lab.run()
    assert lab.fake.calls == 0


@pytest.mark.parametrize("kind", ["choice", "exact"])
@pytest.mark.parametrize("classes", [2, 20])
def test_unanswered_rows_count_against_recall(lab, kind, classes):
    names = [f"Topic{chr(97 + n)}" for n in range(classes)]
    rows = [{"n": n, "label": names[n % classes]} for n in range(200)]
    rows = [row | {"a": row["label"] if row["n"] < 110 else "I cannot tell"} for row in rows]
    scorer = {"type": kind, "target": "{{ label }}", "metrics": ["macro_f1"]}
    scorer |= {"options": names} if kind == "choice" else {}
    report = recorded(lab, rows, "a", task={"scorers": {"s": scorer}}).report(detail=True)
    found = only(report.results, scorer="s/macro_f1")
    assert found["estimate"] == pytest.approx(0.71, abs=0.002)
    assert found["low"] < 0.68 < 0.74 < found["high"]
    if kind == "choice":
        assert only(report.confusions)["macro_f1"]["estimate"] == found["estimate"]
        assert "Macro-F1 0.71" in words(report)


@pytest.mark.parametrize(("kind", "form"), [("exact", "Class{}"), ("number", "{}.0")])
def test_macro_f1_of_hundreds_of_classes(lab, kind, form):
    draw = random.Random(0)
    pairs = [(n % 300, n % 300 if draw.random() < 0.7 else draw.randrange(320)) for n in range(900)]
    rows = [{"n": form.format(t), "a": form.format(a).lower().removesuffix(".0")} for t, a in pairs]
    scorer = {"type": kind, "target": "{{ n }}", "metrics": ["macro_f1"]}
    report = recorded(lab, rows, "a", task={"scorers": {"s": scorer}}).report()
    assert only(report.results, scorer="s/macro_f1")["estimate"] == macro_f1(pairs)


def test_set_figures_as_headlines_give_means_ranks_and_leaders(lab):
    """Model c nearly equals a. Model d is the most accurate, but only names the common class."""
    rows = [row | {"c": row["a"] if row["n"] else "x", "d": "x"} for row in sentences(100)]
    labels = [{"n": n, "label": "rare" if n % 5 == 0 else "common"} for n in range(300)]
    labels = [
        row | {"d": "common", "b": "rare"} | dict.fromkeys("ac", answer)
        for row in labels
        for answer in ["rare" if row["n"] % 4 == 0 else row["label"]]
    ]
    labels = [row | {"c": "rare"} if row["n"] == 1 else row for row in labels]
    labels = [row | dict.fromkeys("ac", "rare") if row["n"] == 2 else row for row in labels]
    topic = {"type": "exact", "target": "{{ label }}", "metrics": ["macro_f1"]}
    tasks = [
        {"name": "mt", "data": rows, "scorers": BOTH, "headline": "chrf", "cluster": "page"},
        {"name": "topic", "data": labels, "scorers": {"s": topic}, "headline": "s/macro_f1"},
    ]
    report = recorded(lab, rows, "abcd", tasks=tasks).report()
    scores = {(e["scorer"], e["model"]): e["estimate"] for e in report.results}
    assert scores["s", "d"] > scores["s", "a"]
    means = {entry["model"]: entry for entry in report.models}
    for model, mean in means.items():
        own = [scores["chrf", model], scores["s/macro_f1", model]]
        assert mean["low"] < mean["estimate"] == pytest.approx(np.mean(own))
    ranks = {m: (e["rank"], e["rank_low"], e["rank_high"], e["leader"]) for m, e in means.items()}
    assert ranks == {
        "a": (1, 1, 2, True),
        "c": (2, 1, 2, True),
        "b": (3, 3, 3, False),
        "d": (4, 4, 4, False),
    }
    assert [each["tasks"][1]["leader"] for each in means.values()] == [True, False, True, False]
    for gap in report.model_comparisons:
        a, b = (means[gap[side]["model"]]["estimate"] for side in "ab")
        assert gap["difference"] == pytest.approx(a - b)
    # The tasks are independent, so their own margins combine. Padding widens that of the mean.
    own = [e for e in report.comparisons if e["scorer"] in ("chrf", "s/macro_f1")]
    widths = [e["high"] - e["low"] for e in own if (e["a"]["model"], e["b"]["model"]) == ("a", "b")]
    gap = report.model_comparisons[0]
    assert 0.9 < (gap["high"] - gap["low"]) / (np.hypot(*widths) / 2) < 1.5

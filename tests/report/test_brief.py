"""The default text report: the answer within a screen, in sentences that agree with each other."""

import re

from evaluator.report.text.phrases import PERCENT, verdict_sentence
from tests.lab import number_in
from tests.report.runs import marks, recorded, words


def test_several_prompts_get_a_grid(study):
    report = study.report()
    assert len(str(report).splitlines()) <= 42
    assert "Model holistic schema-matched atomic large 100.0* (89.3-100.0)" in words(report)
    assert "| Model | holistic | schema-matched | atomic |" in report.to_markdown()


def test_detail_names_the_methods_and_gives_each_slice_its_own_lines(study):
    usual, detailed = study.report(), str(study.report(detail=True))
    assert "Holm" in words(detailed) and not re.search("Holm|permutation|wilson", str(usual))
    assert "| Prompt | gold=supported | gold=unsupported |" in usual.to_markdown()
    assert "gold=supported:" in detailed.splitlines()


def test_many_scorers_and_slices_fit_a_screen(lab):
    scores = {f"m{k}": [int(n < k) for n in range(12)] for k in range(12)}
    rows = [row | {f"s{k}": row["n"] % 2 for k in range(8)} for row in marks(**scores)]
    scorers = {f"score{k}": {"type": "exact", "target": "{{ n }}"} for k in range(12)}
    task = {"scorers": scorers, "slices": [f"s{k}" for k in range(8)]}
    report = recorded(lab, rows, scores, task=task).report()
    assert len(str(report).splitlines()) <= 42
    assert re.search(r"Highest: m11.*Not shown: .*other scores.*--detail", words(report))


def test_the_best_two_get_one_statement_though_they_differ_on_two_axes(lab):
    right = {("a", "p"): 19, ("b", "q"): 18, ("a", "q"): 2, ("b", "p"): 3}
    lab.script = lambda r: str(number_in(r)) if number_in(r) < right[r.model, r.prompt[0]] else "x"
    lab.sweep(20, models=["lab/a", "lab/b"], task={"prompts": {p: p + " {{ n }}" for p in "pq"}})
    report = lab.run().report()
    said = (
        r"lab/a \+ p and lab/b \+ q show no detectable difference \(\+5.0 points, [^)]*p = 1.00\)"
    )
    assert len(re.findall(said, words(report))) == 1
    assert re.search(said, report.to_html()) and "not tested" not in report.to_html()


def test_a_verdict_that_only_the_correction_withholds_says_so(lab):
    rows = marks(a=[1] * 20, b=[0] * 6 + [1] * 14, c=[1] * 20)
    text = words(recorded(lab, rows, "abc").report())
    assert re.search(
        r"a leads b by 30.0 points, \d.* That would count alone \(p = 0.031\), but not after the "
        r"correction for many comparisons \(p = 0.094\)",
        text,
    )


def test_rounding_does_not_put_an_end_of_a_winning_interval_on_zero():
    entry = {"difference": 0.05, "low": 0.0003, "high": 0.1, "p": 0.049, "p_adjusted": 0.049}
    entry |= {"verdict": "a", "test": "mcnemar", "pairs_lost": 0}
    assert "0.03 to 10.00" in verdict_sentence(entry, PERCENT, "A", "B")

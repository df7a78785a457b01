"""A report says no more and no less than its rows show."""

import pytest

from evaluator.core.errors import InputError
from evaluator.report.labels.agreement import agreement
from evaluator.report.text.blocks import Grid
from evaluator.report.text.document import as_text
from evaluator.report.text.latex import as_latex
from tests.report.runs import marks, play, recorded, words


def test_a_scorer_that_alone_lacks_rows_is_named(lab):
    (lab.folder / "rules.py").write_text("def bad(row, reply):\n    raise ValueError\n")
    scorers = {
        "good": {"type": "exact", "target": "{{ n }}"},
        "bad": {"type": "python", "function": "rules.py:bad"},
    }
    said = 'INCOMPLETE: of 4 rows, 1 failed; of 4 rows, 3 failed in the scorer "bad".'
    assert words(play(lab, a="rrrf", task={"scorers": scorers}).report()).startswith(said)


def test_comparisons_without_pairs_are_no_null_result(lab):
    rows = [{"n": n, "half": n % 2} for n in range(6)]
    report = play(lab, rows, a="rrrwww", b="rwrwrw", c="ffffff", task={"slices": ["half"]}).report()
    for text in (words(report), words(report.to_html())):
        assert "no detectable difference in 2 comparisons; 4 comparisons could not be" in text
        assert "No row has a score for lab/c." in text
        assert "No row has a score." not in text


def test_the_leader_and_its_nearest_rival_come_first(lab):
    rows = marks(second=[1] * 18 + [0] * 2, third=[0] * 20, first=[1] * 19 + [0])
    text = words(recorded(lab, rows, ["second", "third", "first"]).report())
    said = ["first and second show no", "first beats third", "second beats third"]
    assert sorted(said, key=text.index) == said


def test_a_minor_column_gets_no_table_of_its_own_and_a_wide_latex_table_is_split():
    grid = Grid(["Model", "Score", "Latency"], [["m" * 70, "1", "2 s"]], minor=["Latency"])
    assert as_text([grid], 80).count("Model") == 1
    assert as_text([grid], 80).endswith("--detail: Latency.")
    wide = Grid(["Model", "A", "B"], [["m" * 40, "1" * 30, "2" * 30]])
    assert as_latex([wide]).count("\\begin{tabular}") == 2


def test_labels_of_which_no_id_fits_get_one_explanation(lab):
    play(lab, a="rw")
    (lab.folder / "labels.csv").write_text("id,label\nx,1\ny,0\n")
    with pytest.raises(InputError, match="unless the task sets `id`") as caught:
        agreement(lab.out, lab.folder / "labels.csv")
    assert "\n" not in str(caught.value)

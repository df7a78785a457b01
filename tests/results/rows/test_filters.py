"""The filters that pick the rows behind a report's figures."""

from collections import Counter

import pytest

from evaluator import InputError
from tests.lab import number_in
from tests.report.samples import recorded


def items(run, **chosen):
    return {row["row"] for row in run.rows(**chosen)}


def side(label):
    return f"model={label['model']},prompt={label['prompt']}"


def test_two_sides_disagree_on_the_items_that_their_comparison_counts(study):
    for entry in study.report().comparisons[::14]:
        both = {"side": [side(entry["a"]), side(entry["b"])], "slices": entry["slice"]}
        assert len(items(study, disagree=True, **both)) == entry["wins"] + entry["losses"]
        assert len(items(study, ahead=both["side"][1], **both)) == entry["losses"]


def test_sides_that_differ_on_two_axes_bring_no_other_cell(study):
    pair = ["model=large,prompt=atomic/a", "model=medium,prompt=holistic"]
    rows = list(study.rows(side=pair, disagree=True))
    assert {row["row"] for row in rows} == set(range(3, 8))
    assert Counter(row["model"] for row in rows) == {"large": 5, "medium": 15}


def test_a_square_of_a_confusion_table_has_its_rows(study):
    entry = study.report(detail=True).confusions[3]
    for target, counts in zip(entry["gold"], entry["table"], strict=True):
        for answer, count in zip(entry["answers"], counts, strict=True):
            assert len(list(study.rows(side=side(entry), target=target, answer=answer))) == count


@pytest.mark.parametrize("rule", [{}, {"majority": True}, {"pass_at": 3}])
def test_rows_count_as_they_do_in_the_report(lab, rule):
    asked = Counter()

    def script(request):
        """Of an item's three repeats, a gets n % 4 right, and b one."""
        asked[request.model, (n := number_in(request))] += 1
        return str(n if asked[request.model, n] <= (n % 4 if request.model == "a" else 1) else 99)

    lab.script = script
    lab.sweep(8, models=["lab/a", "lab/b"], repeats=3)
    run = lab.run()
    [compared] = run.report(**rule).comparisons
    assert len(items(run, disagree=True, **rule)) == compared["wins"] + compared["losses"]
    right = {"majority": 2, "pass_at": 1}.get(next(iter(rule), None), 3)
    wrong = {n for n in range(8) if n % 4 < right}
    assert items(run, model="lab/a", wrong=True, **rule) == wrong
    assert items(run, model="lab/a", max_score=0, **rule) == wrong
    lab.sweep(8, models=["lab/a", "lab/b"], repeats=3, report=rule)
    assert items(lab.run(), model="lab/a", wrong=True) == wrong


def test_a_recorded_reply_is_found_only_in_its_own_model(lab):
    run = recorded(lab, {"a": ["yes", "no"], "b": ["yes", "no"], "c": ["yes", "A Zebra"]})
    assert [(row["model"], row["row"]) for row in run.rows(search="zebra")] == [("c", 1)]


@pytest.mark.parametrize(
    ("chosen", "said"),
    [
        ({"side": "large"}, "unknown side"),
        ({"slices": {"gol": "x"}}, 'Did you mean "gold"'),
        ({"slices": {"gold": "suported"}}, 'Did you mean "supported"'),
        ({"side": "model=large,prompt=atomic", "ahead": "model=small,prompt=atomic"}, "small"),
        ({"failed": "right"}, "failed"),
    ],
)
def test_a_name_that_the_run_lacks_is_an_error(study, chosen, said):
    with pytest.raises(InputError, match=said):
        study.rows(**chosen)

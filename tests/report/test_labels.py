import csv
import json

import numpy as np
import pytest
from statsmodels.stats.inter_rater import cohens_kappa

from evaluator import InputError, stats
from evaluator.report.labels.agreement import agreement
from evaluator.report.labels.sample import draw_labels
from tests.lab import Lab, number_in
from tests.report.runs import invoke

JUDGE = {"type": "judge", "model": "lab/judge", "prompt": "Is {{ reply }} fit for {{ topic }}?"}
GOOD_OR_BAD = {"quality": JUDGE | {"labels": {"good": 1, "bad": 0}}}


def lenient(request):
    """People pass the even numbers. The judge also passes those that end in 5."""
    n = number_in(request)
    if request.model != "judge":
        return f"={n + (request.model == 'b')}"
    return json.dumps(
        {"reason": "SECRET", "verdict": "good" if n % 10 in (0, 2, 4, 5, 6, 8) else "bad"}
    )


def truth(row):
    return "bad" if int(row["reply"].lstrip("'=")) % 2 else "good"


def sweep(lab, rows=200, **fields):
    lab.script = lenient
    task = {"id": "n", "cluster": "topic", "scorers": GOOD_OR_BAD} | fields.pop("task", {})
    data = [{"n": n, "topic": f"thé {n // 4}"} for n in range(rows)]
    lab.sweep(data, task=task, **{"models": ["lab/a", "lab/b"]} | fields)
    return lab.run().path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("labels")) as lab:
        return sweep(lab)


def read(file):
    with file.open(newline="", encoding="utf-8-sig") as text:
        return list(csv.DictReader(text))


def save(file, rows, encoding="utf-8", delimiter=","):
    with file.open("w", newline="", encoding=encoding) as text:
        writer = csv.DictWriter(text, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return file


def filled(folder, file, label=truth, **options):
    draw_labels(folder, file, **options)
    rows = [row | {"label": label(row)} for row in read(file)]
    save(file, rows)
    return rows


def test_the_sample_is_blind_safe_and_never_overwritten(folder, tmp_path):
    file = tmp_path / "labels.csv"
    assert draw_labels(folder, file, size=30) == 30
    rows, before = read(file), file.read_bytes()
    assert list(rows[0]) == [
        "id",
        "asked",
        "data.topic",
        "reply",
        "label",
        "write",
        "task",
        "scorer",
    ]
    assert {(row["label"], row["write"]) for row in rows} == {("", "one of good, bad")}
    assert all(row["reply"].startswith("'=") for row in rows)
    assert b"SECRET" not in before
    assert b"lab/" not in before
    with pytest.raises(InputError, match="may hold labels"):
        draw_labels(folder, file)
    assert file.read_bytes() == before


def test_the_seed_decides_the_sample_and_a_larger_one_extends_it(folder, tmp_path):
    def ids(name, **options):
        draw_labels(folder, tmp_path / name, **options)
        return [row["id"] for row in read(tmp_path / name)]

    small, large = ids("a.csv", size=10), ids("b.csv", size=1000)
    assert large[:10] == small != ids("c.csv", size=10, seed=1)
    assert len(set(large)) == 400


def test_agreement_and_the_corrected_score_undo_a_lenient_judge(folder, tmp_path):
    rows = filled(folder, tmp_path / "labels.csv", size=160)
    found = agreement(folder, tmp_path / "labels.csv")
    good = sum(row["label"] == "good" for row in rows)
    fooled = sum(row["reply"].endswith("5") for row in rows)
    assert (found.classes, found.table) == (
        ["good", "bad"],
        [[good, 0], [fooled, 160 - good - fooled]],
    )
    assert found.agreement.estimate == pytest.approx(1 - fooled / 160)
    assert found.kappa.estimate == pytest.approx(cohens_kappa(np.array(found.table)).kappa)
    for cell in found.cells:
        assert (cell.labels, cell.scored.estimate) == (80, 0.6)
        assert cell.corrected.low < 0.5 < cell.corrected.high
        assert cell.corrected.method == "ppi++"
    assert max(map(len, str(found).splitlines())) <= 80


def test_labels_by_item_id_reach_the_right_rows_and_clusters(folder, tmp_path):
    chosen = list(range(0, 200, 7))
    rows = [{"ID": n, "Model": "lab/a", "Label": 1 - n % 2} for n in chosen]
    a, b = agreement(folder, save(tmp_path / "own.csv", rows)).cells
    judged = [n % 2 == 0 or n % 10 == 5 for n in range(200)]
    human, clusters = [1 - n % 2 for n in chosen], [n // 4 for n in range(200)]
    expected = stats.corrected(judged, human, chosen, clusters)
    assert (a.corrected.low, a.corrected.high) == pytest.approx((expected.low, expected.high))
    assert b.corrected is None


def test_a_file_as_a_spreadsheet_saves_it_gives_the_same_figures(folder, tmp_path):
    rows = filled(folder, tmp_path / "labels.csv", size=30)
    typed = [row | {"label": f" {row['label'].upper()} "} for row in reversed(rows)]
    save(tmp_path / "excel.csv", [*typed, rows[0]], "cp1252", ";")
    assert agreement(folder, tmp_path / "excel.csv") == agreement(folder, tmp_path / "labels.csv")


def test_every_unknown_id_and_label_is_named_by_its_line(folder, tmp_path):
    file = tmp_path / "labels.csv"
    rows = filled(folder, file, size=6)
    rows[0]["id"], rows[2]["label"], rows[3]["id"] = "nope", "goood", "7"
    rows.append(rows[1] | {"label": "good" if rows[1]["label"] == "bad" else "bad"})
    with pytest.raises(InputError) as caught:
        agreement(folder, save(file, rows))
    faults = [line.partition("labels.csv:")[2] for line in str(caught.value).splitlines()]
    assert faults[0].startswith('2: no row of "say" has the id "nope"')
    assert faults[1] == '4: the label "goood" is not one of good, bad. Did you mean "good"?'
    assert faults[2].startswith("5: 2 rows of this item fit")
    assert faults[3].startswith("8: line 3 gives this row another label")
    with pytest.raises(InputError, match="has no labels yet"):
        agreement(folder, save(file, [row | {"label": ""} for row in rows]))
    with pytest.raises(InputError, match="need the columns id and label"):
        agreement(folder, save(file, [{"id": 1, "grade": "good"}]))


def test_labels_outlast_a_new_rubric_and_model_but_not_a_new_reply(lab):
    file = lab.folder / "labels.csv"
    filled(sweep(lab, 12), file, size=8)
    rubric = {"stricter": GOOD_OR_BAD["quality"] | {"prompt": "Really, {{ reply }}?"}}
    sweep(lab, 12, task={"scorers": rubric}, models=["lab/c", "lab/b", "lab/a"])
    assert [cell.labels for cell in agreement(lab.out, file).cells] == [0, 4, 4]
    sweep(lab, 12, task={"prompts": {"plain": "Say 1{{ n }}"}})
    with pytest.raises(InputError, match="another reply than this run has"):
        agreement(lab.out, file)


def test_a_scale_takes_numbers_and_the_command_prints_json(lab, capsys):
    lab.script = lambda request: json.dumps({"verdict": number_in(request) % 5 + 1})
    scorer = JUDGE | {"scale": [1, 5], "prompt": "{{ n }}: {{ reply }}"}
    lab.sweep(40, task={"scorers": {"stars": scorer}})
    lab.run()
    file = lab.folder / "labels.csv"
    rows = filled(lab.out, file, lambda row: f"{int(row['data.n']) % 5 + 1},0", size=25)
    save(file, [*rows[:20], *(row | {"label": ""} for row in rows[20:])])
    found = json.loads(invoke(capsys, "agreement", lab.out, file, "--format", "json")[1])
    assert (found["labels"], found["blank"], found["kappa"]["estimate"]) == (20, 5, 1)
    assert found["classes"] == list("54321")
    assert found["cells"][0]["corrected"]["low"] < 3 < found["cells"][0]["corrected"]["high"]
    with pytest.raises(InputError, match="not a number from 1 to 5"):
        agreement(lab.out, save(file, [rows[0] | {"label": "6"}]))


def test_any_scorer_can_be_checked_with_its_unparsed_rows(lab):
    lab.script = lambda request: "none" if number_in(request) < 3 else str(number_in(request))
    kinds = {kind: {"type": kind, "target": "{{ n }}"} for kind in ("number", "f1")}
    lab.sweep(10, task={"scorers": kinds})
    lab.run()
    with pytest.raises(InputError, match="--task say --scorer number, --task say --scorer f1"):
        draw_labels(lab.out)
    filled(lab.out, lab.folder / "labels.csv", lambda row: "yes", scorer="number")
    found = agreement(lab.out, "labels.csv")
    assert (found.classes, found.table) == (["right", "wrong"], [[7, 3], [0, 0]])
    filled(lab.out, lab.folder / "f1.csv", lambda row: "0.9", scorer="f1")
    assert agreement(lab.out, "f1.csv").classes == ["0.8 to 1", "0 to 0.2"]


def test_a_pairwise_panel_shows_both_answers_and_is_classed_by_its_mean(lab):
    def script(request):
        """One judge always ties. The other prefers the reply to its rival, unless it is 0."""
        first_wins = "B" if request.prompt.startswith("old") else "A"
        is_tie = request.model == "idle" or "0" in request.prompt
        return json.dumps({"verdict": "tie" if is_tie else first_wins})

    lab.script = script
    judge = {"model": ["lab/idle", "lab/keen"], "prompt": "{{ a }} or {{ b }}", "against": "old"}
    models = [{"name": "new", "recorded": "{{ n }}"}]
    lab.sweep(4, models=models, task={"scorers": {"wins": JUDGE | judge}})
    lab.run()
    rows = filled(lab.out, lab.folder / "labels.csv", lambda row: "a")
    assert sorted((row["answer A"], row["answer B"]) for row in rows) == [
        (n, "old") for n in "0123"
    ]
    found = agreement(lab.out, "labels.csv")
    assert (found.classes, found.table[0]) == (["A", "(split)", "tie"], [0, 3, 1])

"""The table of models by tasks, the grid of prompts, and the curve of steps."""

import json
import re
import shutil
import subprocess

import pytest
from rich.cells import cell_len

import evaluator
from evaluator import InputError
from evaluator.report.figures import plots
from evaluator.report.text.models import Models
from tests.report.runs import invoke, marks, play, recorded, words

EXACT = {"acc": {"type": "exact", "target": "yes"}}
HOSTILE = ["a_b & $c$ #1 %\\x{", "小模型<i>|\x1b", "org/" + "Very-Long-Name-" * 6]


def run_of(folder, right, tasks, **fields):
    """Each model is right on so many of each task's 40 items."""
    said = [["yes" if n < count else "no" for count in right.values()] for n in range(40)]
    models = [{"name": m, "recorded": f"{{{{ said[{k}] }}}}"} for k, m in enumerate(right)]
    own = [
        {"name": task, "data": [{"q": f"{task} {n}", "said": s} for n, s in enumerate(said)]}
        | {"scorers": EXACT, **fields}
        for task in tasks
    ]
    return evaluator.run({"models": models, "tasks": own}, out=folder, progress=False)


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    return run_of(tmp_path_factory.mktemp("run"), {"weak": 10, "best": 30, "near": 29}, "xy")


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    tasks = [f"task_{n}" for n in range(19)] + ["long" * 10]
    return run_of(tmp_path_factory.mktemp("run"), dict.fromkeys(HOSTILE, 20), tasks).report()


def test_every_format_opens_on_the_table(three):
    report = three.report()
    said = "best has the highest mean. It beats weak, but cannot be told apart from near."
    assert words(report).startswith("3 models on 2 tasks")
    assert re.search(r"\nnear +72\.5\* \(\S+\) +2 \(1-2\) +72\.5\* \(57\.2-83\.9\)", str(report))
    assert re.search(r"\| weak \| 25\.0 \(\S+\) \| 3 \(3.3\) \|", report.to_markdown())
    page = report.to_html()
    assert page.index('class="scores"') < page.index(said) < page.index('class="chapter"')
    assert said in words(report) and said in report.to_markdown()


def test_the_command_gives_only_the_table(three, capsys):
    folder, report = three.path, three.report()
    assert invoke(capsys, "report", folder, "--table")[1] == f"{report.table()}\n"
    found = json.loads(invoke(capsys, "report", folder, "--table", "--format=json")[1])
    assert (found["models"], found["model_comparisons"]) == (
        report.models,
        report.model_comparisons,
    )
    assert "results" not in found
    page, latex = report.table().to_html(), report.table().to_latex()
    assert page.count("<table") == 1 and "<script" not in page
    assert (latex.count(r"\begin{tabular}"), latex.count(r"\textbf")) == (1, 6)


def test_twenty_tasks_and_odd_names_fit_eighty_columns(wide):
    text = str(wide.table())
    assert all(line.isprintable() and cell_len(line) <= 80 for line in text.split("\n"))
    assert text.count("50.0*") == 3 * 21
    assert "<i>" not in wide.table().to_html()
    assert len(str(wide).splitlines()) <= 42
    assert re.search(r"Not shown: \d+ of 20 tasks.*--table", words(wide))


@pytest.mark.real
def test_the_latex_table_compiles_and_fits_one_page(wide, tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    wide.table().save(tmp_path / "table.tex")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True, input=b"")
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert "Overfull" not in log and "(1 page" in log


def test_the_table_of_one_task_has_that_tasks_verdict_and_its_failures(lab):
    report = play(lab, a="r" * 18 + "ff", b="w" * 20).report()
    text = words(report.table())
    assert text.startswith("INCOMPLETE") and "100.0*!" in text and "Mean" not in text
    assert "lab/a beats lab/b by 100.0 points" in text
    assert report.table().to_json()["model_comparisons"] == report.comparisons
    assert "INCOMPLETE" in report.table().to_latex()


def test_without_a_scorer_there_is_no_table(lab):
    with pytest.raises(InputError, match="no task has a scorer"):
        play(lab, task={"scorers": {}}, a="r").report().table()


def test_an_absent_mean_is_explained(lab):
    (lab.folder / "rules.py").write_text("def bad(row, reply):\n    raise ValueError('no luck')\n")
    bad = {"bad": {"type": "python", "function": "rules.py:bad", "range": [0, 1]}}
    good = {"acc": {"type": "exact", "target": "{{ n }}"}}
    tasks = [{"name": n, "data": "rows.jsonl", "scorers": s} for n, s in (("x", good), ("y", bad))]
    report = recorded(lab, marks(a=[1, 0, 1], b=[0, 0, 1]), "ab", tasks=tasks).report()
    for text in map(words, (report, report.table(), report.to_html())):
        assert "There is no mean over the tasks for any model. They have no score on" in text
    assert "6 rows (in y) failed with: the scorer raised ValueError: no luck" in words(report)


def test_models_with_a_step_are_in_step_order_and_on_a_curve(lab):
    rows = marks(late=[1, 1, 0, 0], early=[1, 0, 0, 0], middle=[1, 1, 1, 0], other=[1] * 4)
    steps = {"late": 1000, "early": 0, "middle": 200, "other": None}
    models = [{"name": m, "recorded": f"{{{{ {m} }}}}", "step": s} for m, s in steps.items()]
    lab.sweep(rows, models=models)
    report = lab.run().report()
    for text in (str(report), str(report.table())):
        assert re.findall(r"^(\w+) .*\d\.\d[%* ] ", text, re.M) == [
            "early",
            "middle",
            "late",
            "other",
        ]
    curve = plots.curve(
        report.sections[0],
        Models(steps={"late": 1000, "early": 0}, curves={"late": "", "early": ""}),
    )
    assert [(each["step"], each["estimate"]) for each in curve.lines[""]] == [
        (0, 0.25),
        (1000, 0.5),
    ]
    assert "say-accuracy-curve.svg" in [path.name for path in report.save_figures("figures")]
    assert "Score by step" in report.to_html()


def test_a_revision_is_named(lab):
    lab.sweep(2, models=[{"model": "lab/m", "revision": "may-3"}])
    report = lab.run().report()
    for text in (str(report), str(report.table()), report.to_markdown(), report.to_html()):
        assert "lab/m at may-3" in text

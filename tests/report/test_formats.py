import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

import evaluator
from evaluator import InputError
from evaluator.report.report import ReportOptions
from evaluator.report.text.phrases import PERCENT
from evaluator.sweep.settings import ReportSettings
from tests.lab import Lab
from tests.report.runs import invoke, marks, recorded, words

AWKWARD = r"<b>a|b</b> *c* _d_ [e](f) `g` $h$ 5% #1 &amp; \input{x} ~^"


@pytest.fixture(scope="module")
def odd_run(tmp_path_factory):
    names = [AWKWARD, "red\x1b[31m\nline"]
    rows = [row | {"kind": AWKWARD} for row in marks(**dict.fromkeys(names, (1, 0) * 15))]
    with Lab(tmp_path_factory.mktemp("formats")) as lab:
        return recorded(lab, rows, names, task={"slices": "kind"})


@pytest.fixture(scope="module")
def odd(odd_run):
    return odd_run.report(detail=True)


def test_fifty_cells_fit_eighty_columns_and_answer_first(lab):
    draw = np.random.default_rng(0)
    names = [f"模型-{n}" if n % 2 else f"provider/model-{n}" for n in range(49)] + ["long-" * 20]
    scores = {name: draw.random(40) < 0.3 + n / 80 for n, name in enumerate(names)}
    rows = [row | {"subject": row["n"] % 4} for row in marks(**scores)]
    lines = str(recorded(lab, rows, names, task={"slices": "subject"}).report()).splitlines()
    assert max(map(cell_len, lines)) <= 80
    assert len(lines) <= 42
    assert lines[3].startswith("- Highest: ")
    ranked = [line for line in lines if re.search(r"\d% +\d+\.\d to", line)]
    assert f"{50 - len(ranked)} of 50 models" in words(" ".join(lines))
    assert len({cell_len(line.partition("%")[0]) for line in ranked}) == 1
    assert "the 4 slices by subject. Use evaluator report --detail" in words(" ".join(lines))


def test_a_terminal_gets_no_control_characters(odd):
    text = str(odd)
    assert all(line.isprintable() and cell_len(line) <= 80 for line in text.split("\n"))
    assert r"red\x1b[31m line" in text


def test_markdown_shows_the_users_text_as_typed(odd):
    parsed = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(odd.to_markdown())
    inline = [child for token in parsed for child in token.children or ()]
    assert {child.type for child in inline} == {"text"}
    assert AWKWARD in [child.content for child in inline]
    assert "table_open" in [token.type for token in parsed]


def test_latex_escapes_the_users_text(odd):
    latex = odd.to_latex()
    assert r"\$h\$ 5\% \#1 \&amp; \textbackslash{}input\{x\} \textasciitilde{}" in latex
    for alignment, body in re.findall(r"begin\{tabular\}\{(\w+)\}(.*?)\\end", latex, re.DOTALL):
        rows = [line for line in body.splitlines() if line.endswith(r"\\")]
        assert {line.count(" & ") for line in rows} == {len(alignment) - 1}


@pytest.mark.real
def test_latex_compiles(odd, tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    odd.save(tmp_path / "report.tex")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,longtable}"
        r"\begin{document}\input{report}\end{document}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True, input=b"")


def test_a_notebook_gets_an_escaped_table(odd):
    page = odd._repr_html_()
    tags = {"div", "h2", "p", "ul", "li", "table", "thead", "tbody", "tr", "th", "td"}
    assert {"table"} < set(re.findall(r"<(\w+)", page)) <= tags
    assert "&lt;b&gt;a|b&lt;/b&gt;" in page


def test_saving_goes_by_suffix_and_spares_the_run(odd_run, odd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manifest = odd_run.path / "run.json"
    assert odd.save("new/report.md").read_text() == odd.to_markdown()
    assert json.loads(odd.save("report.json").read_text()) == odd.to_json()
    before = manifest.read_bytes()
    for file, problem in [("r.pdf", "unknown suffix"), (manifest, "files of the run")]:
        with pytest.raises(InputError, match=problem):
            odd.save(file)
    assert manifest.read_bytes() == before


def test_the_command_has_a_flag_for_every_setting(lab, capsys):
    recorded(lab, marks(x=[1, 0, 1], y=[0, 0, 1]), "xy", repeats=2, report={"majority": True})
    chosen = {"level": 0.9, "interval": "bootstrap", "test": "sign", "correction": "bh"}
    chosen |= {"unanswered": "skip", "failed": "wrong", "pass_at": 2}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in chosen.items()]
    code, out, _ = invoke(capsys, "report", lab.out, "--format=json", "--detail", *flags)
    settings = json.loads(out)["settings"]
    assert (code, settings) == (0, chosen | {"majority": False, "detail": True, "seed": 0})
    assert set(ReportOptions.__annotations__) == set(ReportSettings.model_fields)
    assert invoke(capsys, "report", lab.out, "-o", "r.tex") == (0, "", "Wrote r.tex.\n")
    assert r"\toprule" in (lab.folder / "r.tex").read_text()


def test_a_mistyped_setting_gets_a_suggestion(lab):
    run = recorded(lab, marks(x=[1, 0]), "x")
    with pytest.raises(InputError, match='Did you mean "sign"'):
        run.report(test="sing")
    with pytest.raises(InputError, match='Did you mean "level"'):
        run.report(levl=0.9)


def test_replies_without_a_latency_still_show_their_tokens_and_cost(lab):
    lab.sweep(4, prices={"lab/m": {"input": 0, "output": 1e6}})
    lab.run()
    [segment] = lab.out.glob("log/*.jsonl")
    segment.write_text("".join(json.dumps(line | {"latency": None}) + "\n" for line in lab.log()))
    shutil.rmtree(lab.out / "checkpoint")
    assert re.search(r"Tokens +Cost\n.* \$4\.00\n", str(evaluator.load(lab.out).report()))


def test_a_narrow_interval_is_not_rounded_to_a_point():
    assert PERCENT.span(0.50001, 0.50024) == "50.00 to 50.02"


def test_a_narrow_win_has_an_interval_that_excludes_zero(lab):
    """Six pairs of twins are won and none is lost: the exact test gives p = 0.03."""
    rows = [{"n": n, "pair": n // 2, "b": -1 if n < 12 and n % 2 else n} for n in range(60)]
    models = [{"name": name, "recorded": f"{{{{ {name} }}}}"} for name in "nb"]
    lab.sweep(rows, models=models, task={"cluster": "pair"})
    report = lab.run().report()
    [entry] = report.comparisons
    assert (entry["verdict"], entry["low"] > 0) == ("a", True)
    assert re.search(r"n beats b by 10\.0 points, \d", words(report))

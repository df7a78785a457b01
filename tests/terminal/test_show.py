import pytest
from rich.cells import cell_len
from typer.testing import CliRunner

from evaluator.cli import build_app
from evaluator.fake import Answer, Fault
from tests.lab import Lab, number_in
from tests.report.runs import invoke

ODD_REPLIES = {
    1: "[bold red]x[/] \x1b[2J\n── say · id 9",
    2: "首 " + "很长的回答" * 2000 + " 尾",
    3: Fault(400, "this row is bad"),
    4: Answer("", finish="length"),
}


@pytest.fixture(scope="module")
def show(tmp_path_factory):
    def script(request):
        n = number_in(request)
        return ODD_REPLIES.get(n, str(n)) if request.model == "b" else str(n)

    def show(*options):
        result = CliRunner().invoke(
            build_app(), ["show", str(lab.out), *options], env={"COLUMNS": "80"}
        )
        assert result.exit_code == 0, result.exception
        return result

    with Lab(tmp_path_factory.mktemp("show")) as lab:
        lab.script = script
        lab.sweep(8, task={"id": "n"}, models=["lab/a", "lab/b"])
        lab.run()
    return show


def test_an_item_shows_its_prompt_once_and_then_each_reply(show):
    lines = [line for line in show("--id", "0").stdout.splitlines() if "spent" not in line]
    scored = ["  reply      0", '  accuracy   1 · extracted "0" · target "0"']
    assert lines[0].startswith("── say · id 0 · row 0 ──")
    assert lines[1:] == [
        "  user       Say 0",
        *["", "lab/a · plain", *scored],
        *["", "lab/b · plain", *scored, ""],
    ]


def test_it_is_bounded_and_says_how_many_more_there_are(show):
    result = show()
    assert result.stdout.count(" · plain") == 10
    assert "10 of 16 rows. See 6 more" in result.stderr
    assert show("--all").stdout.count(" · plain") == 16
    assert "No row matches" in show("--status", "pending").stderr


def test_failed_and_truncated_rows_say_why(show):
    failed = show("--status", "failed").stdout
    assert "this row is bad" in failed
    assert failed.count(" · plain") == 1
    assert "cut by the token cap" in show("--status", "truncated").stdout


def test_a_reply_stays_indented_text_within_the_width(show):
    text = show("--disagree", "--full").stdout
    assert "[bold red]x[/] \\x1b[2J" in text
    assert [line.split()[4] for line in text.splitlines() if line.startswith("──")] == list("124")
    assert max(map(cell_len, text.splitlines())) == 80


def test_a_long_reply_keeps_both_ends_unless_asked_for_whole(show):
    short = show("--id", "2", "--model", "lab/b")
    assert all(part in short.stdout for part in ("首", "10,004 characters in all", "尾"))
    assert len(short.stdout.splitlines()) < 30
    assert "--full" in short.stderr
    assert show("--id", "2", "--full").stdout.count("答") >= 2000


def test_rows_not_asked_yet_are_counted_and_shown_only_on_request(lab, capsys):
    lab.script = lambda request: Fault(401) if request.model == "b" else "0"
    lab.sweep(3)
    lab.run()
    lab.sweep(models=["lab/m", "lab/b"])
    lab.run()
    _, rows, remarks = invoke(capsys, "show", lab.out)
    assert "lab/m" in rows and "lab/b" not in rows
    assert "Not asked yet: 3 rows" in remarks

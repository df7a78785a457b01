import gzip
import json
import subprocess
import sys

import pytest

from evaluator.core.calls import Reply
from evaluator.core.rows import Row
from evaluator.trial.protocols import Response, Transcript, Trial
from evaluator.trial.score import Status


@pytest.fixture(scope="module")
def solve(scorer):
    """Scores a reply, and makes the scorer's request in this process."""
    from evaluator.usercode.algebra import check

    built = scorer("math", target="{{ target }}")

    def solve(text, target, finish="stop"):
        reply = Reply(text, finish)
        trial = Trial(Row(target=target), {}, {}, (), 0)
        steps = built.score(trial, reply, Transcript(reply, 0, list, {}))
        try:
            arguments, _ = next(steps).input
            steps.send(Response(Reply("", value=check(*arguments)), {}, 0, True))
        except StopIteration as end:
            return end.value

    return solve


@pytest.mark.parametrize(
    ("reply", "target", "value"),
    [
        (r"\boxed{0.5}", r"\frac{1}{2}", 1),
        ("Answer: 2/4", r"$\frac{1}{2}$", 1),
        (r"So the area is $\tfrac12$.", "0.5", 1),
        ("Thus\n\\[\nx = \\frac{1}{2}.\n\\]", "1/2", 1),
        (r'{"answer": "\frac{1}{2}"}', "1/2", 1),
        ("Answer: sqrt(117)", r"3\sqrt{13}", 1),
        ("3√13", r"3\sqrt{13}", 1),
        (r"\boxed{3}", r"3\sqrt{13}", 0),
        (r"\boxed{4} no wait \boxed{5}", "5", 1),
        (r"\boxed{4} no wait \boxed{5}", "4, 5", 0),
        (r"\boxed{5}. This answer is correct.", "5", 1),
        (r"Answer: 5. I was to use \boxed{}.", "5", 1),
        (r"\boxed{2} or \boxed{6}", "6", None),
        ("Answer: 2 or 6", "6", None),
        (r"\boxed{2} or \boxed{6}", "6, 2", 1),
        (r"\boxed{2} and \boxed{6}", "6", 0),
        (r"\boxed{2} and \boxed{6}", "6, 2", 1),
        (r"\boxed{1/2} or \boxed{0.5}", "0.5", 1),
        ("Answer: (-2, 1)", "(-2,1)", 1),
        ("Answer: (1, -2)", "(-2,1)", 0),
        ("Answer: [3, 4]", "(3,4]", 0),
        ("**Answer:** 2k", "2k", 1),
        ("The answer is **x**2 + 1**.", "1+x^2", 1),
        ("Answer: 18 dollars for 3 days", r"\$18", 1),
        ("Answer: 10,080", r"10,\!080", 1),
        ("Answer: 30°", r"30^\circ", 1),
        (r"\boxed{5t}", "5", 0),
        (r"\boxed{15 cm^2}", r"15\mbox{ cm}^2", 1),
        (r"\boxed{40_8}", "40_9", 0),
        (r"\boxed{50\%}", "0.5", 1),
        (r"\boxed{2i + 1}", "1+2i", 1),
        ("Answer: 1 4/5", r"1\frac{4}{5}", 1),
        (r"\boxed{2} or \boxed{6}", "(2, 6)", None),
        ("Answer: x < 2 or x > 3", r"(-\infty, 2) \cup (3, \infty)", 1),
        (r"\boxed{44}. We check our answer: $17 \cdot 44 = 748$.", "44", 1),
        ("Answer: 2pi", r"2\pi", 1),
        ("Answer: East", r"\text{east}", 1),
        ("Answer: five", "5", 1),
        ("Answer: C", r"\text{(C)}", 1),
        (r"\boxed{0.0000001}", "0.0000002", 0),
        ("I cannot determine it from $x = 6$.", "6", None),
        ("It is not 6.", "6", None),
        ("We have 6 here. Let me think more.", "6", None),
    ],
)
def test_the_final_answer_is_compared_by_its_value(solve, reply, target, value):
    assert solve(reply, target).value == value


@pytest.mark.parametrize("reply", ["so x = 5", r"\boxed{5", "Answer: 5", r"\boxed{5} no, \boxed{6"])
def test_a_reply_cut_before_its_answer_ends_is_truncated(solve, reply):
    assert solve(reply, "5", "length").status == Status.TRUNCATED
    assert solve(r"\boxed{5}. To check", "5", "length").value == 1


@pytest.mark.parametrize("target", ["7", "1/2"])
def test_equal_answers_vote_together(solve, target):
    groups = [
        ["1/2", "0.5", r"\frac{2}{4}"],
        ["x+1", "1+x"],
        ["(x+1)^2", "x^2+2x+1"],
        ["20", "20.0", r"\sqrt{400}", "x = 20"],
        ["0", "0.0", "1-1"],
        ["-3", "-6/2"],
        [r"\sqrt{8}", r"2\sqrt2"],
        ["(1, 2)", "(1.0, 4/2)"],
        ["(2, 1)"],
        ["y+1"],
    ]
    votes = [{solve(rf"\boxed{{{each}}}", target).vote for each in group} for group in groups]
    assert [len(each) for each in votes] == [1] * len(groups)
    assert len(set.union(*votes)) == len(groups)


def test_an_answer_that_hangs_is_stored_once_and_a_reader_needs_no_sympy(lab, monkeypatch):
    monkeypatch.setattr("evaluator.scoring.math._SECONDS", 0.1)
    lab.script = lambda request: r"\boxed{9^{9^{9^9}}}"
    lab.sweep(2, task={"scorers": {"right": {"type": "math", "target": "1/2"}}})
    for _ in range(2):
        assert [row["scores"]["right"]["status"] for row in lab.run().rows()] == ["unparsed"] * 2
        assert sum(path.read_text().count("\n") for path in lab.out.glob("scores/*.jsonl")) == 1
    program = "import evaluator, sys; list(evaluator.load(sys.argv[1]).rows()); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program, lab.out], text=True).split()
    assert "evaluator.scoring.math" in modules
    assert "sympy" not in modules


def lines(path):
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


@pytest.mark.slow
def test_math_solutions_give_their_own_answers(public_data, solve):
    rows = lines(public_data / "math-500/test.jsonl.gz")
    assert [row["answer"] for row in rows if solve(row["solution"], row["answer"]).value != 1] == []


@pytest.mark.slow
def test_recorded_replies_get_the_grades_of_math_verify_or_the_judge(public_data, solve):
    rows = lines(public_data / "math-500/qwen-2.5-72b.jsonl.gz")
    differing = [
        (row["target"], row["reply"].splitlines()[-1])
        for row in rows
        if solve(row["reply"], row["target"]).value != (row["is_correct"] or row["math_verify"])
    ]
    assert differing == [(r"\text{(E)}", "Answer: E")]  # which both refuse

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.core.errors import InputError
from evaluator.trial.score import Status

SPELLINGS = {
    "18": [
        "18",
        "18.",
        "18.00",
        "+18",
        "$18",
        "€18",
        "18 €",
        "**18**",
        "１８",
        "١٨",
        "eighteen",
        "十八",
    ],
    "-5": ["-5", "−5", "–5", "-$5", "$-5", "minus five", "negative 5", "负五", "－５"],
    "0.5": [
        "0.5",
        ".5",
        "0,5",
        "1/2",
        "½",
        r"\frac{1}{2}",
        r"\dfrac12",
        "one half",
        "二分之一",
        "零点五",
    ],
    "2.5": ["2 1/2", "2½", r"2\frac{1}{2}", "two and a half", "two point five", "5 / 2"],
    "2/3": ["2/3", "4/6", "two thirds", "two-thirds", "三分之二"],
    "-0.75": [r"-\frac{3}{4}", r"\frac{-3}{4}", "-3/4"],
    "1234": ["1,234", "1 234", "1\u202f234", "1'234", "1{,}234", r"1\,234", "一千二百三十四"],
    "1.234": ["1.234"],
    "0.125": ["0,125"],
    "1234567.89": ["1,234,567.89", "1.234.567,89", "1 234 567,89", "12,34,567.89"],
    "1500000": [
        "1.5e6",
        "1.5E+06",
        "1.5 × 10^6",
        r"1.5 \times 10^{6}",
        "1.5×10⁶",
        "1.5 million",
        "150万",
        "一百五十万",
        "one million five hundred thousand",
    ],
    "0.002": ["2e-3", "2 x 10^-3", "2×10⁻³"],
    "1024": ["2^10", "2^{10}", "one thousand and twenty-four", "一千零二十四"],
    "35000": ["35k", "3万5千", "三万五", "3.5万", "thirty-five thousand"],
    "120000000": ["一亿二千万", "1.2亿", "1亿2000万"],
    "25": ["25%", r"25\%", "25 percent", "百分之二十五", "Twenty five"],
    "100": ["a hundred", "一百"],
    "24": ["two dozen"],
    "12345678901234567890123": ["12345678901234567890123"],
}


@pytest.fixture
def read(grade):
    return lambda reply, **more: grade("number", reply, target=7, **more).extracted


@pytest.mark.parametrize("value", SPELLINGS)
@pytest.mark.parametrize(
    "frame", ["{}", "Answer: {}", "So it comes to {} in all.", r"\boxed{{{}}}"]
)
def test_every_spelling_gives_one_value(read, frame, value):
    found = {spelled: read(frame.format(spelled)) for spelled in SPELLINGS[value]}
    assert found == dict.fromkeys(found, value)


@pytest.mark.parametrize(
    "reply",
    [
        "9 * 2 = 18", "20-2=18", "She has 9 eggs at $2 each, so she makes $18.",
        "#### 18",
        "Answer: 18 eggs a day for 7 days", "Answer: 9 * 2 = 18", "Answer: 18 = 9 * 2",
        "The answer is 18 because 20 - 2 = 18 and 3 + 4 = 7.", "Answer: 18 (9 eggs at 2 each)",
        "The answer is 18. Check: 18 / 2 = 9.",
        "The final answer is $\\boxed{18}$. I used 3 steps.",
        "\\boxed{x = 18}", "\\[\n\\boxed{\\$18 \\text{ per day}}\n\\]", "\\boxed{18^\\circ}",
        "**Final Answer:**\n\\[\n18\n\\]\nThat took 3 steps.", "Answer: After 3 days she has 18.",
        "Answer: After 3 days she has **18** eggs in 2 boxes.",
        "Answer: 17\nNo, wait.\nAnswer: 18", "It is 18. This answer is consistent with the rest.",
        "Answer: First she has 16 eggs. Then she gets 2 more, and has 18.",
        "Answer: She starts with 16.\nShe gets 2.\nSo she has 18.",
        "**Answer:**\n1. She starts with 16.\n2. She gets 2, so she has 18.",
        "#### 1. Count\nShe has 16.\n#### 2. Add\nShe has 18.",
        "18\n\nShe sells 9 eggs at $2.", "She makes **$18** a day from 9 eggs.",
        "She makes 18 dollars (9 x 2).", "It is 18, not 17.", "It rose from 10 to 18.",
        "The area is 18 m².", "It holds 18 g of CO2.", "It is 18km.", "Answer: 18, I think.",
        '{"reasoning": "9 * 2", "answer": 18, "confidence": 0.9}', "<answer>18</answer> in 2 steps",
        "<think>17</think>18", "Answer: eighteen (9 x 2)", "Answer: 18 or 18.0",
        "答案是18个，共3组。",
        "所以一共有十八个。", "他走了18千米。", "No one has more than eighteen.",
        "Total - 18",
        "The answer is 20 - 2 = 18.", "Answer: 20 minus 2 equals 18", "It is 18 on the 2nd day.",
        "To find the answer:\n16 - 3 = 13\n13 + 5 = 18", "Answer: 2 figs, 16 pears, so 18 in all",
        "The answer is 18.\n\nQ: What is 2 + 2?\nA: The answer is 4.",
    ],
)  # fmt: skip
def test_the_number_given_as_the_answer_wins_over_the_last_one(read, reply):
    assert read(reply) == "18"


@pytest.mark.parametrize(
    "reply",
    [
        "No one can tell.", "One cannot say.", "I do not know.", "17 or 18", "Answer: 17 or 18",
        "Answer: 17-18", "It is between 17 and 18.", "Answer: 17, 18", "Answer: 17 to 18", "1/0",
        r"\boxed{2\sqrt{3}}", r"\boxed{\frac{\pi}{2}}", r"\boxed{3\pi}", "Answer: 32 + 0.8x",
        "It is 9 * 2", "1e999999", "9" * 5000, "我不一定知道。", "<think>18", "Version 1.2.3",
        "It takes 2:30 hours.", "Answer: 2:30",
        "She has 16 eggs.\nAnswer: cannot be determined", r"With 2 sides, \boxed{\pi}",
    ],
    ids=lambda reply: reply[:40],
)  # fmt: skip
def test_a_reply_without_a_single_number_is_unparsed(grade, reply):
    assert grade("number", reply, target=18).status == Status.UNPARSED


def test_an_echoed_question_gives_no_number(read):
    asked = "Mia has 3 boxes of 6 eggs. How many eggs are in the 3 boxes?"
    assert read(asked, asked=asked) is None
    assert read("She has 18. How many eggs are in the 3 boxes?", asked=asked) == "18"


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("She has 16 - 3 = 13 and then", None),
        ("Answer: 1", None),
        ("Answer: 1.", None),
        ("18", None),
        ("\\boxed{18", None),
        ("\\boxed{18}", "18"),
        ("Answer: 18\nTo check this, 9 *", "18"),
        ("The answer is 18. To check", "18"),
        ("The answer is 18 because she", "18"),
        ("18\n\nFirst, 16 - 3", "18"),
    ],
)
def test_a_capped_reply_counts_only_with_a_whole_stated_number(grade, reply, value):
    score = grade("number", reply, target=18, finish="length")
    assert (score.status, score.extracted) == (Status.SCORED if value else Status.TRUNCATED, value)


@pytest.mark.parametrize(
    ("reply", "target", "tolerance", "value"),
    [
        ("0.4", 0.3, 0.1, 1),
        ("0.41", 0.3, 0.1, 0),
        ("0.333", "1/3", 0, 0),
        ("0.333", "1/3", 0.001, 1),
        ("25%", 25, 0, 1),
        ("25%", 0.25, 0, 1),
        ("100%", 1, 0, 0),
        ("1000", "$1,000", 0, 1),
        ("0", 0, 0, 1),
        ("0.0000001", 1e-7, 0, 1),
        ("3", [2, 3], 0, 1),
        ("9007199254740993", 9007199254740992, 0, 0),
    ],
)
def test_values_are_compared_exactly(grade, reply, target, tolerance, value):
    assert grade("number", reply, target=target, tolerance=tolerance).value == value


@pytest.mark.parametrize("target", ["many", "2 or 3", "9 * 2 = 18\n#### 18", True])
def test_a_target_that_is_no_number_is_an_error(grade, target):
    with pytest.raises(InputError, match="which is not a number"):
        grade("number", "18", target=target)


@given(st.decimals(-(10**12), 10**12, places=2), st.sampled_from(["{:f}", "{:,f}", "{:e}"]))
def test_a_formatted_number_is_read_back(grade, value, style):
    assert grade("number", f"It comes to {style.format(value)}.", target=f"{value:f}").value == 1

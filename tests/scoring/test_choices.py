import pytest

import evaluator
from evaluator.core.errors import InputError
from evaluator.core.rows import Row
from evaluator.trial.score import Status

CITIES = ["Paris", "Rome", "Oslo", "Lima"]
TEN = [*CITIES, "Cairo", "Delhi", "Quito", "Seoul", "Tunis", "Accra"]
THINGS = ["the trophy", "the suitcase"]
LABELS = ["supported", "partially_supported", "unsupported"]


@pytest.fixture
def read(grade):
    def read(reply, options, **more):
        return grade("choice", reply, options=options, target=options[0], **more).extracted

    return read


@pytest.mark.parametrize(
    "reply",
    [
        "C", "c", "C.", "(C)", "(c)", "C)", "[C]", "[[C]]", "**C**", " C\n", "Ｃ", "'C'", "__C__",
        "Oslo", "oslo.", "C. Oslo", "C) Oslo", "(C) Oslo", "C: Oslo", "Oslo (C)", "C - Oslo",
        "c) oslo", "Option C", "### C", "- C",
        "<think>... Answer: A</think> Answer: C",
        "Answer: $C$", "**Answer:** (C)", r"\boxed{C}", r"$\boxed{\text{C}}$", "**Answer**: c",
        r"\boxed{\textbf{(C)}\ Oslo}", "Answer depends on units. Answer: C", "ANSWER: C",
        "Answer:\n\nC", "## Final Answer\nC", "<answer>C</answer>", "<answer>\nC\n</answer>",
        '{"answer": "C"}', '```json\n{"why": "not B", "answer": "Oslo"}\n```',
        "The answer is C.", "The correct answer is (C) Oslo, not Rome.", "Answer: I think it's C.",
        "The answer is C because Paris and Rome lie further south.",
        "The correct answer is:\n\n**C. Oslo**\n\nParis is in France.",
        "The answer to this question is C.", "The answer would be C.", "The answer is option C.",
        "Answer: A\nWait, that is wrong.\nAnswer: C",
        "Answer: C\nThis answer is based on the fact that Paris lies in France.",
        "The answer is C. A common wrong answer is B.",
        "C\n\nExplanation: Paris is in France and Rome is in Italy.",
        "C. Oslo\n\nA. Paris is wrong, being in France.",
        "C, because Paris is in France.", "C is correct.", "I choose C.", "I'd go with option C.",
        "A is wrong. B is wrong. C is correct.", "A and B are incorrect, so C.",
        "A. Paris - incorrect\nB. Rome - incorrect\nC. Oslo - correct\nD. Lima - incorrect",
        "A city in Norway would be Oslo.", "I believe the capital is Oslo.", "It's C.",
        "Not A or B but C.", "Neither Paris nor Rome: Oslo.", "Oslo, not Paris.",
        "The best option is C, since D lies in Peru.", "Answer: C and here is why.",
        "Answer: C Oslo", "The answer is C as Paris is in France.",
        "The answer is C given the map.",
        "I think C", "Correct answer - C", "Paris is in France, so the city in Norway is Oslo.",
        "A) Paris: in France.\nB) Rome: in Italy.\nC) Oslo: in Norway.\n\nTherefore, C.",
        "The answer is C. If it asked about France, the answer is A.",
        "C\n\nQuestion: Which city is in Peru?\nAnswer: D",
        "答案：C", "答案是C。", "故选C。", "我选择C，因为A不对。", "正确答案为（C）", "Réponse : C",
    ],
)  # fmt: skip
def test_every_way_to_give_one_option(read, reply):
    assert read(reply, TEN) == "Oslo"


@pytest.mark.parametrize(
    "reply",
    [
        "Answer: I am unsure", "B or C", "Answer: B or C", "Answer: B, C", "Answer: A/B",
        "The answer is either Paris or Rome.", "Both A and B are correct.", "Answer: (B) and (C)",
        "A. Rome", "Answer: A. Rome", "K", "Answer: K", "I cannot tell.", "A good question!",
        "Vitamin C is good for you.", "It is 20 °C.", "B cells make antibodies.", "Not Paris.",
        "The answer is not C.", "C is wrong.", "Is it Oslo?", "I am not sure whether it is Oslo.",
        "A. Paris\nB. Rome\nC. Oslo\nD. Lima", "Paris and Rome are both large.", "Parisian food",
        "Answer: A\nFinal answer: I don't know", "<think>Answer: C", "None of the above.",
        "B, or possibly C", "Answer: C or something else", "A is correct. B is correct.",
        "I don't think the answer is A.", "Rome is not the capital.",
        "A. Paris\nThis is in France.\n\nB. Rome\nThis is in Italy.",
    ],
)  # fmt: skip
def test_a_reply_without_a_single_option_is_unparsed(grade, reply):
    assert grade("choice", reply, options=TEN, target="Oslo").status == Status.UNPARSED


@pytest.mark.parametrize(
    ("options", "reply", "chosen"),
    [
        (TEN, "Answer: I", "Tunis"),
        (TEN, "The answer is A because it is.", "Paris"),
        (THINGS, "Not the trophy, the suitcase.", "the suitcase"),
        (THINGS, "It isn't the suitcase; it's the trophy.", "the trophy"),
        (THINGS, "The trophy rather than the suitcase", "the trophy"),
        (THINGS, "The trophy, because the suitcase is small.", "the trophy"),
        (
            THINGS,
            'The trophy won\'t fit in the suitcase, so "it" refers to the trophy.',
            "the trophy",
        ),
        (THINGS, "It does not refer to the trophy. It refers to the suitcase.", "the suitcase"),
        (THINGS, "A suitcase", "the suitcase"),
        (THINGS, "A: The suitcase.", "the suitcase"),
        (THINGS, "The trophy is bigger than the suitcase.", None),
        (["Joe", "Joe's uncle"], "Joe’s uncle.", "Joe's uncle"),
        (["Joe", "Joe's uncle"], "It was Joe's uncle who won.", "Joe's uncle"),
        (["Joe", "Joe's uncle"], "Joe.", "Joe"),
        (["Joe", "Joe's uncle"], "His uncle", None),
        (["Joe", "Joe's uncle"], "The uncle.", "Joe's uncle"),
        (["Joe", "Joe's uncle"], "Joe's father", None),
        (["Ann", "Anna"], "I think Anna did.", "Anna"),
        (["The large ball", "The table"], "The ball.", "The large ball"),
        (["The large ball", "The table"], '"It" refers to the ball.', "The large ball"),
        (["The large ball", "The table"], "The small ball.", None),
        (["The large ball", "The small ball"], "The ball.", None),
        (["B", "A", "AB", "O"], "A", "A"),
        (["B", "A", "AB", "O"], "Answer: A. B", "B"),
        (["B", "A", "AB", "O"], "D", "O"),
        (["B", "A", "AB", "O"], "The answer is O.", "O"),
        (["A", "B", "C", "D"], "A good guess is (B).", "B"),
        (["BB", "Bb", "bb"], "The child is Bb.", "Bb"),
        (["1", "10", "1.5", "-1"], "It comes to 1.5", "1.5"),
        (["1", "10", "1.5", "-1"], "Answer: −1", "-1"),
        (["1", "10", "1.5", "-1"], "B. 10", "10"),
        (["1", "10", "1.5", "-1"], "It comes to 100.", None),
        (["0.5", "5"], ".5", None),
        (["1/2", "2"], r"\boxed{\frac{1}{2}}", "1/2"),
        (["$5", "$50"], "It costs $50.", "$50"),
        (["I only", "II only", "I and II"], "Answer: I and II", "I and II"),
        (["True, True", "True, False", "False, True"], "B. True, False", "True, False"),
        (["Paris", "Rome", "Both A and B"], "The answer is C. Both A and B", "Both A and B"),
        (["Paris", "Rome", "None of the above"], "It is none of the above.", "None of the above"),
        (["C", "C++", "C#"], "I would write it in C++.", "C++"),
        (["yes", "no"], "No, it is not.", "no"),
        (["yes", "no"], "Yes, there is no doubt.", "yes"),
        (["yes", "no"], "No it isn't.", "no"),
        (["yes", "no"], "I have no idea.", None),
        (["yes", "no"], "Yes and no.", None),
        (["correct", "incorrect"], "The answer is incorrect.", "incorrect"),
        (["correct", "incorrect"], "The correct answer is 5, so this is incorrect.", "incorrect"),
        ([True, False], "False.", "false"),
        (["奖杯", "箱子"], "“它”指的是箱子。", "箱子"),
        (["奖杯", "箱子"], "不是奖杯，是箱子。", "箱子"),
        (["奖杯", "箱子"], "奖杯或箱子", None),
        (["奖杯", "棕色的箱子"], "箱子。", "棕色的箱子"),
        (["Paris", "Rome", "Paris"], "C", "Paris"),
        (["Paris", "", "Oslo"], "C", "Oslo"),
        (["Paris", "", "Oslo"], "B", None),
    ],
)
def test_options_of_every_shape(read, options, reply, chosen):
    assert read(reply, options) == chosen


@pytest.mark.parametrize("options", [LABELS, ["supported", "refuted"]])
@pytest.mark.parametrize("frame", ["{}", "Verdict: {}", "The claim is {}.", '{{"verdict": "{}"}}'])
@pytest.mark.parametrize(
    "label",
    [
        "partially_supported", "partially supported", "Partially-Supported", "not supported",
        "unsupported", "NOT_SUPPORTED", "not fully supported", "supported in part", "un-supported",
        "mostly supported", "**not** supported", "supported (partially)",
        "supported or unsupported",
        "supported, but only partially", "not said to be supported", "supported? No",
    ],
)  # fmt: skip
def test_a_qualified_label_is_never_the_plain_one(read, options, frame, label):
    assert read(frame.format(label), options) != "supported"


def test_a_label_is_read_in_any_spelling_but_not_without_its_qualifier(read):
    assert read("Verdict: **Partially Supported**", LABELS) == "partially_supported"
    assert read("supported", LABELS[1:]) is None


def test_an_echoed_question_is_no_answer(read):
    asked = "The trophy is too large for it. What is too large?"
    assert read("The trophy is too large for it.", THINGS, asked=asked) is None
    assert read(f"{asked} The suitcase.", THINGS, asked=asked) == "the suitcase"


def test_a_long_option_is_no_echo(read):
    options = ["It rains more in the hills", "It rains more on the coast"]
    asked = f"Which holds?\nA. {options[0]}\nB. {options[1]}"
    assert read(f"B. {options[1]}\n\nThe sea is near.", options, asked=asked) == options[1]


@pytest.mark.parametrize(
    ("options", "reply", "chosen"),
    [
        (CITIES, "C", "Oslo"),
        (CITIES, "C. Os", "Oslo"),
        (CITIES, "Oslo. It is the capital of", "Oslo"),
        (CITIES, "The answer is C because the", "Oslo"),
        (CITIES, "Let us first consider Paris, which", None),
        (CITIES, "Answer: B or", None),
        (["Joe", "Joe's uncle"], "Joe", None),
        (["Joe", "Joe's uncle"], "It refers to Joe", None),
        (["Joe", "Joe's uncle"], "Joe. He", "Joe"),
    ],
)
def test_a_capped_reply_counts_only_if_it_had_chosen(grade, options, reply, chosen):
    score = grade("choice", reply, options=options, target=options[0], finish="length")
    assert (score.status, score.extracted) == (
        Status.SCORED if chosen else Status.TRUNCATED,
        chosen,
    )


def test_count_as_merges_options_in_reply_and_target(grade, scorer):
    merged = {"options": LABELS, "count_as": {"partially_supported": "supported"}}
    assert grade("choice", "partially supported", target="supported", **merged)[1:3] == (
        1,
        "supported",
    )
    assert grade("choice", "supported", target="partially_supported", **merged).value == 1
    assert grade("choice", "unsupported", target="partially_supported", **merged).value == 0
    built = scorer("choice", target="Partially Supported", **merged)
    assert built.spell(built.expect(Row(), {})) == "supported"


@pytest.mark.parametrize("cell", ['["Paris", "Rome"]', "['Paris', 'Rome']", ["Paris", "Rome"]])
def test_options_come_from_a_list_or_a_cell_that_holds_one(grade, cell):
    assert grade("choice", "B", options="{{ o }}", target="rome", row={"o": cell}).value == 1


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        (
            {"target": "Pariss"},
            'has the target "Pariss", which is not among .* Did you mean "Paris"',
        ),
        ({"target": 2}, "For a position"),
        ({"target": "Z"}, "not among its options"),
        ({"target": " "}, "has an empty target"),
        ({"options": "Paris; Rome"}, "needs a list of two or more options"),
        ({"options": [{"text": "Paris"}, "Rome"]}, "needs text in its options"),
        ({"count_as": {"Bern": "Rome"}}, 'has the count_as entry "Bern"'),
    ],
)
def test_a_row_that_cannot_be_scored_says_why(scorer, fields, complaint):
    with pytest.raises(InputError, match=complaint):
        scorer("choice", **{"options": CITIES, "target": "Paris", **fields}).expect(Row(), {})


SPEEDS, ELEMENTS = ["0.5c", "c", "0.9c", "2c"], ["Ca", "C", "Co", "Cu"]


@pytest.mark.parametrize(
    ("options", "reply", "chosen"),
    [
        (SPEEDS, "It is 0.9c. The answer is (C).", "0.9c"),
        (SPEEDS, "Answer: C", "0.9c"),
        (SPEEDS, "Answer: c", "c"),
        (ELEMENTS, "I pick option C.", "Co"),
        (ELEMENTS, "C", "C"),
        (["B", "A"], "[[A]]", "A"),
        (CITIES, "a. First we count.\n\\[ \\text{The answer is (B)} \\]", "Rome"),
        (CITIES, "a. First we count.\nb. Then we add.", None),
        (CITIES, "A. First we count.\nB. Then we add.", None),
        (CITIES, "The answer is (D). Lima is not in Europe.", "Lima"),
        (CITIES, "The answer is D. Rome, however, is in Europe.", "Lima"),
        (CITIES, "Lima and Quito are often named, but I need more data.", None),
    ],
)
def test_a_marked_letter_outweighs_the_words_around_it(read, options, reply, chosen):
    assert read(reply, options) == chosen


def test_a_bare_letter_is_a_position_if_the_question_shows_letters(read):
    assert read("C", ELEMENTS, asked="Which?\nA. Ca\nB. C\nC. Co\nD. Cu") == "Co"


@pytest.mark.parametrize(
    ("target_is", "target", "reply"),
    [("letter", "C", "C. Co"), ("letter", "C", "C"), ("text", "C", "B"), ("index", 2, "Co")],
)
def test_target_is_says_how_to_read_the_target(grade, target_is, target, reply):
    assert grade("choice", reply, options=ELEMENTS, target=target, target_is=target_is).value == 1


@pytest.mark.parametrize(("target_is", "target"), [("letter", "Co"), ("text", "A"), ("index", 4)])
def test_a_target_of_another_form_is_refused(grade, target_is, target):
    with pytest.raises(InputError, match=f'has the target "{target}", which is not'):
        grade("choice", "A", options=ELEMENTS, target=target, target_is=target_is)


@pytest.mark.parametrize("target_is", [None, "letter"])
def test_a_target_that_is_both_text_and_letter_gets_a_warning(lab, caplog, target_is):
    accuracy = {"type": "choice", "options": ELEMENTS, "target": "{{ t }}", "target_is": target_is}
    lab.sweep([{"n": 1, "t": "A"}, {"n": 2, "t": "C"}], task={"scorers": {"accuracy": accuracy}})
    evaluator.plan("sweep.yaml")
    warnings = [each for each in caplog.messages if "target_is" in each]
    assert ["2" in each and '"Co"' in each for each in warnings] == [True] * (target_is is None)

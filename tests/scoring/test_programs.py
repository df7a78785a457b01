"""Which code is read from a reply. Nothing here is run."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluator.scoring.reading.programs import read_code

F = "def f(x):\n    return x"
G = "def g(x):\n    return 2"
BODY = "    y = x\n    return y"
DOCUMENTED = (
    'def f(x):\n    """Use it so:\n\n    ```\n    f(1)\n    ```\nThat is all.\n"""\n    return x'
)


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (F, F),
        (f" {F}\n", F),
        (f"```python\n{F}\n```", F),
        (f"```\n{F}\n```", F),
        (f"~~~ Python3\n{F}\n~~~", F),
        (f"```py\r\n{F}\r\n```\r\n", F),
        (f"Sure: ```python\n{F}```", F),
        (f"```python\n{F}", F),
        (f"Use ```f``` so:\n```python title=f.py\n{F}\n```", F),
        ("1. Write:\n   ```python\n   def f(x):\n       return x\n   ```", F),
        ("```python\n    def f(x):\n        return x\n```", F),
        (f"```python\n{DOCUMENTED}\n```", DOCUMENTED),
        (DOCUMENTED, DOCUMENTED),
        (f"```sh\npip install x\n```\n```python\n{F}\n```\n```\n1\n```", F),
        (f"```python\n{F}\n```\nUse:\n```python\nprint(f(input()))\n```", F),
        (f"```python\n{F}\n```\nNote this line:\n```python\nreturn x\n```", F),
        (f"```python\n{F}\n```\nOr:\n```python\ndef f(x):\n    ret", F),
        (f"```python\n{G}\n```\nThen:\n```python\n{F}\n```", f"{G}\n\n{F}"),
        (f"```python\nimport re\n```\n```python\n{F}\n```", f"import re\n\n{F}"),
        ("```python\nf = lambda x: x\n```", "f = lambda x: x"),
        (f"Here is the function:\n\n{F}\n\nThis returns x, doesn't it?", F),
        (f"Sure!\n{F}\nExplanation:\nIt returns x.", F),
        (f"Number = int\n{F}\nN = 3", f"Number = int\n{F}\nN = 3"),
        (f"@cache\n{F}\n**Note**", f"@cache\n{F}"),
        (f"{F}\n```\nThat is all.", F),
        (f"[PYTHON]\n{F}\n[/PYTHON]", F),
        # The rest of a function that the prompt began.
        (BODY, BODY),
        (f"\n{BODY}\n", f"\n{BODY}"),
        (" x + 1\n\nprint(f(1))", " x + 1"),
        (f"{BODY}\n\n\n{G}\n\nprint(f(1))\nif __name__ == '__main__':\n    main(", BODY),
        (f"    return g(x)\n\n{G}\n\nassert f(0)", f"    return g(x)\n\n{G}"),
        ("    return math.e\nimport math\nimport gone", "    return math.e\nimport math"),
        ("    return [\n1,\n]\nprint(1)", "    return [\n1,\n]"),
        (f"{BODY}\n```\n\nAnother:\n```python\n{G}\n```", BODY),
        (f"```python\n{BODY}\n```", BODY),
        ("y = x\nreturn y", BODY),
        ("y = x\n    return y", BODY),
        ("if x:\n    return 1\nreturn 2", "    if x:\n        return 1\n    return 2"),
        ("if x:\n        return 1\n    return 2", "    if x:\n        return 1\n    return 2"),
    ],
)
def test_the_code_of_a_reply(reply, code):
    assert read_code(reply).text == code


@pytest.mark.parametrize("reply", ["", " \n", "I cannot do that.", "```js\nlet a\n```", "```\n```"])
def test_a_reply_without_code(reply):
    assert read_code(reply) is None


def test_what_a_token_cap_cut_after_the_function_is_left_out():
    assert read_code(f"{F}\n\nassert f(1", cut=True).text == F
    assert read_code("    return f(x)\n\ndef f(x):\n    retu", cut=True).text == "    return f(x)"


PIECES = ["```", "~~~", "python", "\n", " ", "    ", F, BODY, '"""', "'", "(", "\\", "#", "@", "So"]


@given(st.lists(st.sampled_from(PIECES)), st.booleans())
def test_any_reply_gives_code_or_none(pieces, cut):
    code = read_code("".join(pieces), cut=cut)
    assert code is None or code.text.strip()

"""Stored runs depend on these values. If one changes, every reply would be paid for again."""

from evaluator.core.key import hash_context, hash_messages, hash_value, to_hex

MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "箱子?\n\x01\x7f\u2028/"},
]
PARAMS = {"temperature": 0.0, "top_p": 0.5, "stop": ["\n"], "extra_body": {"b": 1e-7, "a": None}}


def test_the_keys_are_those_of_the_first_release():
    assert [
        to_hex(hash_messages(MESSAGES)),
        to_hex(hash_messages([{"role": "user", "content": "lone \ud800"}])),
        to_hex(hash_context("openai/m", None, {})),
        to_hex(hash_context("lab/m", "step-2", PARAMS, repeat=1, attempt=2)),
        to_hex(hash_value({"n": 1}, "text")),
    ] == [
        "7f41b9250c1ad0066447b679073b7d5e",
        "0ba739689defc89fbfb46a99ffc8ca75",
        "2fd52413c868c86db2c0a807f065c70c",
        "5563992a71c1b95a6d18704aa1ec49e1",
        "44aff64454ad4a717d5218fd0e14a785",
    ]


def test_moving_text_between_messages_or_roles_changes_the_key():
    def key(*turns):
        return hash_messages([{"role": role, "content": text} for role, text in turns])

    keys = [
        key(("user", "ab")),
        key(("system", "ab")),
        key(("user", "a"), ("user", "b")),
        key(("user", "b"), ("user", "a")),
    ]
    assert len(set(keys)) == 4


def test_true_and_one_are_different_parameters():
    keys = {hash_context("a/m", None, {"extra_body": {"x": x}}) for x in (True, 1, 1.0, "1")}
    assert len(keys) == 3

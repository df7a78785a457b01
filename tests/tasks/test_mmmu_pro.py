"""MMMU-Pro: its recorded grades, its rule's later steps, and where its images go."""

import base64
import io

import datasets
import pytest
from PIL import Image

from evaluator.core.rows import Row
from evaluator.tasks.mmmu_pro import chosen_letter, prepare
from tests.tasks.builtin import estimates, recorded_rows, run_recorded, scores_by_id


def picture(width):
    file = io.BytesIO()
    Image.new("RGB", (width, 1)).save(file, "PNG")
    return {"bytes": file.getvalue(), "path": None}


@pytest.mark.slow
def test_recorded_replies_get_their_published_letters_without_images(lab, public_data, caplog):
    file = public_data / "mmmu-pro/gpt-4o-standard-cot.jsonl.gz"
    rows = recorded_rows(file)
    scores = scores_by_id(run_recorded(lab, "mmmu-pro", file, "response"), "accuracy")
    ours = {key: each["value"] for key, each in scores.items()}
    assert ours == {row["id"]: row["if_right"] for row in rows}
    assert sum(ours.values()) == 952
    assert "no images for 1,730 questions" in caplog.text
    for row in prepare([Row(each) for each in rows]):
        assert chosen_letter(row["response"], row["options"]) == row["pred_indexs"]


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("Answer: A\nNo. Answer: **C**", "C"),
        ("(B) fails, so (A). Answer: B or C", "A"),
        ("not A but B it is", "B"),
        ("it may be red, or rather it is blue", "B"),
        ("blue", None),
        ("no idea", None),
    ],
)
def test_the_rule_falls_back_step_by_step_and_never_guesses(reply, letter):
    assert chosen_letter(reply, ["Red", "Blue", "Green"]) == letter


def test_a_copy_in_the_hubs_columns_sends_each_image_where_it_is_first_named(lab):
    row = {
        "id": "test_Art_1",
        "question": "Is <image 2> like <image 1>, or is <image 2> not?",
        "options": "['<image 3>', 'No']",
        "answer": "B",
        "subject": "Art",
        **{f"image_{n}": picture(n) if n < 5 else None for n in range(1, 8)},
    }
    features = {n: datasets.Image() if "image" in n else datasets.Value("string") for n in row}
    copy = datasets.Dataset.from_list([row], datasets.Features(features))
    copy.save_to_disk(lab.folder / "copy")
    seen = []
    lab.script = lambda request: seen.extend(request.body["messages"][0]["content"]) or "Answer: B"
    lab.sweep(tasks=[{"use": "mmmu-pro", "data": "copy"}])
    assert estimates(lab.run()) == {"accuracy": 1, "stated": 1}

    def shown(part):
        if "text" in part:
            return part["text"]
        data = base64.b64decode(part["image_url"]["url"].partition(",")[2])
        return f"[{Image.open(io.BytesIO(data)).width}]"

    assert "".join(map(shown, seen)).startswith(
        "[4]Is <image 2>[2] like <image 1>[1], or is <image 2> not?\n\n"
        "A. <image 3>[3]\nB. No\n\nWork out"
    )


def test_the_vision_config_sends_its_one_image():
    row = Row(id="a", image="shot.png", options="['x', 'y']", answer="A", subject="Art")
    assert next(prepare([row]))["parts"] == [{"image": "shot.png"}]

import base64
import shutil

import pytest

from tests.test_media import look, picture

pytestmark = pytest.mark.real


def test_a_worker_is_sent_the_bytes_and_needs_no_file(lab):
    from evaluator.engine.ray import dispatch

    images, with_data, inlined = {}, dispatch.with_data, []

    def script(request):
        part, _ = request.body["messages"][0]["content"]
        images[request.prompt] = base64.b64decode(part["image_url"]["url"].split(",")[1])
        return "1"

    def then_remove_the_files(messages):
        inlined.append(with_data(messages))
        shutil.rmtree(lab.out / "media")
        return inlined[-1]

    lab.script = script
    (lab.folder / "a").write_bytes(picture(1))
    lab.sweep([{"n": 1, "file": "a"}], task=look())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dispatch, "with_data", then_remove_the_files)
        lab.run(ray="local")
    assert len(inlined) == 1 and images == {"Say 1": picture(1)}

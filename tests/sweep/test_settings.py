import pytest

from evaluator.core.errors import InputError
from evaluator.sweep.model_settings import check_model_name


@pytest.mark.parametrize(
    "model", ["openai/a lab/b", "local/org/a openai/b", "local/./a.gguf local/./b.gguf"]
)
def test_two_models_without_a_comma_are_refused(model):
    with pytest.raises(ValueError, match="Put a comma"):
        check_model_name(model)


@pytest.mark.parametrize("model", ["local/My Models/a.gguf", "lab//data/my local/a", "lab/a b"])
def test_a_path_may_hold_spaces(model):
    assert check_model_name(model) == model


def test_yes_as_a_switch_says_to_write_true(lab):
    lab.sweep(1, early_stop="yes")
    with pytest.raises(InputError, match="early_stop: write true"):
        lab.run()

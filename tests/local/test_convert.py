import numpy as np
import pytest

from evaluator.core.errors import InputError
from evaluator.local.header import has_chat_template, is_quantised
from evaluator.local.hub import in_float16
from evaluator.local.weights import fetch, identify

gguf = pytest.importorskip("gguf")


def converted(hub, files):
    hub.files = files
    return gguf.GGUFReader(fetch("org/tiny", identify("org/tiny")))


def test_tensors_keep_their_values_with_rotary_rows_interleaved(hub, llama):
    tensors = {tensor.name: tensor for tensor in converted(hub, llama.files()).tensors}
    pairs = [row for first in range(8) for row in (first, first + 8)]
    order = [16 * head + row for head in range(4) for row in pairs]
    layer = {name.split(".")[-2]: values for name, values in llama.tensors.items()}
    expected = {
        "token_embd.weight": ("Q8_0", layer["embed_tokens"]),
        "output_norm.weight": ("F32", layer["norm"]),
        "blk.0.attn_q.weight": ("Q8_0", layer["q_proj"][order]),
        "blk.0.attn_k.weight": ("Q8_0", layer["k_proj"][order[:32]]),
        "blk.0.attn_v.weight": ("Q8_0", layer["v_proj"]),
        "blk.0.ffn_down.weight": ("F32", layer["down_proj"]),  # 48 columns fill no whole blocks
    }
    assert tensors.keys() == expected.keys()
    for name, (kind, values) in expected.items():
        assert tensors[name].tensor_type.name == kind
        stored = gguf.dequantize(tensors[name].data, tensors[name].tensor_type)
        np.testing.assert_allclose(stored, values, atol=0.005 if kind == "Q8_0" else 0)


def test_sizes_and_tokenizer_are_carried_over(hub, llama):
    fields = converted(hub, llama.files()).fields
    expected = {
        "llama.attention.head_count_kv": 2,
        "llama.rope.dimension_count": 16,
        "llama.rope.freq_base": 5000,
        "tokenizer.ggml.tokens": ["a", "b", "ab", "c", "<end>", "[PAD5]"],
        "tokenizer.ggml.token_type": [1, 1, 1, 1, 3, 5],
        "tokenizer.ggml.merges": ["a b"],
        "tokenizer.ggml.eos_token_id": 4,
        "tokenizer.chat_template": "{{ messages }}",
    }
    assert {name: fields[name].contents() for name in expected} == expected


@pytest.mark.parametrize(
    ("part", "change", "complaint"),
    [
        ("config", {"model_type": "gpt2"}, 'architecture is "gpt2"'),
        ("config", {"rope_scaling": {"factor": 8}}, "rope_scaling"),
        ("config", {"rope_parameters": {"rope_type": "llama3"}}, "rope_type"),
        ("tokenizer", {"pre_tokenizer": {"type": "Metaspace"}}, "tokenizer"),
    ],
)
def test_another_kind_of_model_is_refused_before_its_weights_are_downloaded(
    hub, llama, part, change, complaint
):
    getattr(llama, part).update(change)
    with pytest.raises(InputError, match=complaint):
        converted(hub, llama.files())
    assert "model.safetensors" not in hub.downloaded


def test_damaged_weights_leave_no_model_in_the_cache(hub, llama, cache):
    files = llama.files()
    files["model.safetensors"] = files["model.safetensors"][:-100]
    with pytest.raises(InputError, match="damaged"):
        converted(hub, files)
    assert {path.suffix for path in cache.glob("models/*")} <= {".lock"}


def test_float16_weights_lie_beside_the_others_and_need_no_chat_template(hub, llama):
    del llama.tokenizer_config["chat_template"]
    hub.files = llama.files()
    identity = identify("org/tiny")
    small, exact = fetch("org/tiny", identity), fetch("org/tiny", in_float16(identity))
    assert (is_quantised(small), is_quantised(exact)) == (True, False)
    assert not has_chat_template(exact)
    [embedding] = (t for t in gguf.GGUFReader(exact).tensors if t.name == "token_embd.weight")
    assert embedding.tensor_type.name == "F16"
    np.testing.assert_array_equal(embedding.data, llama.tensors["model.embed_tokens.weight"])


def test_a_chat_with_a_converted_base_model_is_refused_before_any_call(hub, llama, lab):
    del llama.tokenizer_config["chat_template"]
    hub.files = llama.files()
    lab.sweep(1, models=["local/org/tiny"])
    with pytest.raises(InputError, match=r"no chat template.*`completion`.*instruction-tuned"):
        lab.run()

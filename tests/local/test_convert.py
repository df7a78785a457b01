import numpy as np
import pytest

from evaluator.core.errors import InputError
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
        ("tokenizer_config", {"chat_template": None}, "instruction-tuned"),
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

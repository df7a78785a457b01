"""Llama-architecture safetensors to a Q8_0 GGUF file, with NumPy alone.

A model that would need anything more is refused: converted wrongly, it would still run, and
its scores would be quietly too low.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from evaluator.core import jsonio
from evaluator.core.errors import InputError

# Settings that change the arithmetic, each with the one value that conversion handles.
_PLAIN_LLAMA = {
    "hidden_act": "silu",
    "attention_bias": False,
    "mlp_bias": False,
    "rope_scaling": None,
    "rope_interleaved": False,
    "quantization_config": None,
}
_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_Q8_BLOCK = 32


@dataclass(frozen=True)
class Model:
    """All that a repository says of its model, apart from the tensors."""

    name: str
    config: dict[str, Any]
    tokenizer: dict[str, Any]
    tokenizer_config: dict[str, Any]
    chat_template: str


def describe(name: str, folder: Path) -> Model:
    """Read the small files, and raise InputError unless the model can be converted."""
    config = _read(name, folder / "config.json")
    if config.get("model_type") != "llama":
        raise _refusal(name, f'its architecture is "{config.get("model_type")}", not "llama"')
    for setting, plain in _PLAIN_LLAMA.items():
        if config.get(setting, plain) != plain:
            raise _refusal(name, f'it changes the architecture with "{setting}"')
    if _rope(config).get("rope_type", "default") != "default":
        raise _refusal(name, 'it changes the architecture with "rope_type"')
    tokenizer = _read(name, folder / "tokenizer.json")
    if not _is_smollm(tokenizer):
        raise _refusal(name, "its tokenizer is not of SmolLM's kind")
    tokenizer_config = _read(name, folder / "tokenizer_config.json")
    template_file = folder / "chat_template.jinja"
    chat_template = (
        template_file.read_text(encoding="utf-8")
        if template_file.exists()
        else tokenizer_config.get("chat_template")
    )
    if not isinstance(chat_template, str):
        raise InputError(f"{name} has no chat template. Name its instruction-tuned version.")
    return Model(name, config, tokenizer, tokenizer_config, chat_template)


def write_gguf(model: Model, tensor_files: list[Path], out: Path) -> None:
    writer = gguf.GGUFWriter(out, "llama")
    try:
        _add_sizes(writer, model)
        _add_tokenizer(writer, model)
        for file in tensor_files:
            _add_tensors(writer, model, file)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    except InputError:
        raise
    except (LookupError, ValueError) as error:
        fault = f"its files are damaged or unusual ({type(error).__name__}: {error})"
        raise _refusal(model.name, fault) from None
    finally:
        writer.close()


def _refusal(name: str, reason: str) -> InputError:
    return InputError(
        f"{name} has no GGUF file and cannot be converted: {reason}. Name a repository that has "
        'the model as GGUF (its name often ends in "-GGUF"), or the path of such a file.'
    )


def _read(name: str, path: Path) -> dict[str, Any]:
    try:
        return dict(jsonio.loads(path.read_bytes()))
    except (FileNotFoundError, TypeError, ValueError):
        raise _refusal(name, f"it has no readable {path.name}") from None


def _is_smollm(tokenizer: dict[str, Any]) -> bool:
    """llama.cpp knows ways of cutting text by name only, so the way must match exactly."""
    steps = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    return (
        tokenizer.get("model", {}).get("type") == "BPE"
        and tokenizer.get("normalizer") is None
        and [step.get("type") for step in steps] == ["Digits", "ByteLevel"]
        and steps[0].get("individual_digits") is True
        and not steps[1].get("add_prefix_space")
        and steps[1].get("use_regex", True) is True
    )


def _rope(config: dict[str, Any]) -> dict[str, Any]:
    # Transformers 5 moved these settings into a section of their own.
    return config.get("rope_parameters") or config


def _heads(config: dict[str, Any]) -> tuple[int, int]:
    """The numbers of query heads and of key-value heads."""
    queries = config["num_attention_heads"]
    return queries, config.get("num_key_value_heads") or queries


def _add_sizes(writer: gguf.GGUFWriter, model: Model) -> None:
    config = model.config
    query_heads, key_heads = _heads(config)
    head_size = config.get("head_dim") or config["hidden_size"] // query_heads
    writer.add_name(model.name)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(query_heads)
    writer.add_head_count_kv(key_heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(_rope(config).get("rope_theta", 10_000))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_tokenizer(writer: gguf.GGUFWriter, model: Model) -> None:
    size = model.config["vocab_size"]
    tokens = [f"[PAD{number}]" for number in range(size)]
    kinds = [gguf.TokenType.UNUSED] * size
    for text, number in model.tokenizer["model"]["vocab"].items():
        tokens[number], kinds[number] = text, gguf.TokenType.NORMAL
    for added in model.tokenizer.get("added_tokens", []):
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]], kinds[added["id"]] = added["content"], kind
    merges = model.tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    for role, add in (("bos", writer.add_bos_token_id), ("eos", writer.add_eos_token_id)):
        if token := model.tokenizer_config.get(f"{role}_token"):
            add(tokens.index(token if isinstance(token, str) else token["content"]))
    # The chat template writes every special token that the model expects.
    writer.add_add_bos_token(False)
    writer.add_chat_template(model.chat_template)


def _add_tensors(writer: gguf.GGUFWriter, model: Model, file: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.config["num_hidden_layers"])
    query_heads, key_heads = _heads(model.config)
    for name, values in _tensors(file):
        if name.endswith("rotary_emb.inv_freq"):  # llama.cpp computes these
            continue
        renamed = names.get_name(name, try_suffixes=(".weight",))
        if renamed is None:
            raise _refusal(model.name, f'it has a tensor "{name}" that Llama has not')
        if name.endswith("q_proj.weight"):
            values = _interleaved(values, query_heads)
        elif name.endswith("k_proj.weight"):
            values = _interleaved(values, key_heads)
        if values.ndim == 2 and values.shape[1] % _Q8_BLOCK == 0:
            q8_0 = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(renamed, gguf.quantize(values, q8_0), raw_dtype=q8_0)
        else:
            writer.add_tensor(renamed, values)


def _tensors(file: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Read by hand, because the safetensors library has no bfloat16 without PyTorch."""
    data = np.memmap(file, dtype=np.uint8, mode="r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    header = jsonio.loads(data[8:start].tobytes())
    header.pop("__metadata__", None)
    for name, entry in sorted(header.items()):
        first, last = entry["data_offsets"]
        stored = np.frombuffer(data[start + first : start + last], _STORED_AS[entry["dtype"]])
        if entry["dtype"] == "BF16":  # the upper half of a float32
            stored = (stored.astype(np.uint32) << 16).view(np.float32)
        yield name, stored.astype(np.float32).reshape(entry["shape"])


def _interleaved(matrix: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Transformers rotates a head's row i with row i + half; llama.cpp, 2i with 2i + 1."""
    return matrix.reshape(heads, 2, -1, matrix.shape[1]).swapaxes(1, 2).reshape(matrix.shape)

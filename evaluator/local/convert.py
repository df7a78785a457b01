"""Llama-architecture safetensors to a Q8_0 or float16 GGUF file, with NumPy alone.

A model that would need anything more is refused: converted wrongly, it would still run, and
its scores would be quietly too low.
"""

from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import SafetensorsLocal
from numpy.typing import NDArray

from evaluator.core import jsonio
from evaluator.core.errors import InputError

# Settings that change the arithmetic, each with the one value that conversion handles.
_PLAIN_LLAMA = {
    "hidden_act": "silu",
    "attention_bias": False,
    "mlp_bias": False,
    "rope_scaling": None,
    "rope_type": "default",
    "rope_interleaved": False,
    "quantization_config": None,
}
_Q8_BLOCK = 32


class Converter:
    """Converts one model. Building it reads the small files, and refuses an unsupported model."""

    def __init__(self, name: str, folder: Path, *, float16: bool = False) -> None:
        self._name, self._float16 = name, float16
        self._config = config = self._read(folder / "config.json")
        if config.get("model_type") != "llama":
            raise self._refusal(f'its architecture is "{config.get("model_type")}", not "llama"')
        # Transformers 5 moved the rope_ settings into a section of their own.
        config |= config.get("rope_parameters") or {}
        for setting, plain in _PLAIN_LLAMA.items():
            if config.get(setting, plain) != plain:
                raise self._refusal(f'it changes the architecture with "{setting}"')
        self._tokenizer = self._read(folder / "tokenizer.json")
        if not _is_smollm(self._tokenizer):
            raise self._refusal("its tokenizer is not of SmolLM's kind")
        self._tokenizer_config = self._read(folder / "tokenizer_config.json")
        if (template := folder / "chat_template.jinja").exists():
            self._tokenizer_config["chat_template"] = template.read_text(encoding="utf-8")

    def write(self, tensor_files: list[Path], out: Path) -> None:
        writer = gguf.GGUFWriter(out, "llama")
        try:
            self._add_sizes(writer)
            self._add_tokenizer(writer)
            for file in tensor_files:
                self._add_tensors(writer, file)
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
        except (LookupError, ValueError) as error:
            reason = f"its files are damaged or unusual ({type(error).__name__}: {error})"
            raise self._refusal(reason) from None
        finally:
            writer.close()

    def _add_sizes(self, writer: gguf.GGUFWriter) -> None:
        config = self._config
        query_heads, key_heads = self._heads()
        head_size = config.get("head_dim") or config["hidden_size"] // query_heads
        writer.add_name(self._name)
        types = gguf.LlamaFileType
        writer.add_file_type(types.MOSTLY_F16 if self._float16 else types.MOSTLY_Q8_0)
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
        writer.add_rope_freq_base(config.get("rope_theta", 10_000))
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    def _add_tokenizer(self, writer: gguf.GGUFWriter) -> None:
        size = self._config["vocab_size"]
        tokens = [f"[PAD{number}]" for number in range(size)]
        kinds = [gguf.TokenType.UNUSED] * size
        for text, number in self._tokenizer["model"]["vocab"].items():
            tokens[number], kinds[number] = text, gguf.TokenType.NORMAL
        for added in self._tokenizer.get("added_tokens", []):
            kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
            tokens[added["id"]], kinds[added["id"]] = added["content"], kind
        merges = self._tokenizer["model"]["merges"]
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre("smollm")
        writer.add_token_list(tokens)
        writer.add_token_types(kinds)
        writer.add_token_merges(
            [pair if isinstance(pair, str) else " ".join(pair) for pair in merges]
        )
        for role, add in (("bos", writer.add_bos_token_id), ("eos", writer.add_eos_token_id)):
            if token := self._tokenizer_config.get(f"{role}_token"):
                add(tokens.index(token if isinstance(token, str) else token["content"]))
        # The chat template writes every special token that the model expects.
        writer.add_add_bos_token(False)
        if isinstance(template := self._tokenizer_config.get("chat_template"), str):
            writer.add_chat_template(template)

    def _add_tensors(self, writer: gguf.GGUFWriter, file: Path) -> None:
        names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, self._config["num_hidden_layers"])
        query_heads, key_heads = self._heads()
        for name, tensor in SafetensorsLocal(file).tensors.items():
            if name.endswith("rotary_emb.inv_freq"):  # llama.cpp computes these
                continue
            renamed = names.get_name(name, try_suffixes=(".weight",))
            if renamed is None:
                raise ValueError(f'Llama has no tensor "{name}"')
            stored_as = gguf.GGMLQuantizationType[tensor.dtype]
            values = gguf.dequantize(np.array(tensor.mmap_bytes()), stored_as).reshape(tensor.shape)
            if name.endswith("q_proj.weight"):
                values = _interleaved(values, query_heads)
            elif name.endswith("k_proj.weight"):
                values = _interleaved(values, key_heads)
            if values.ndim == 2 and self._float16:
                writer.add_tensor(renamed, values.astype(np.float16))
            elif values.ndim == 2 and values.shape[1] % _Q8_BLOCK == 0:
                q8_0 = gguf.GGMLQuantizationType.Q8_0
                writer.add_tensor(renamed, gguf.quantize(values, q8_0), raw_dtype=q8_0)
            else:
                writer.add_tensor(renamed, values)

    def _heads(self) -> tuple[int, int]:
        """Return the numbers of query heads and of key-value heads."""
        queries = self._config["num_attention_heads"]
        return queries, self._config.get("num_key_value_heads") or queries

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"{self._name} has no GGUF file and cannot be converted: {reason}. Name a repository "
            'that has it as GGUF (its name often ends in "-GGUF"), or the path of such a file.'
        )

    def _read(self, path: Path) -> dict[str, Any]:
        try:
            return dict(jsonio.loads(path.read_bytes()))
        except (FileNotFoundError, TypeError, ValueError):
            raise self._refusal(f"it has no readable {path.name}") from None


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


def _interleaved(matrix: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Transformers rotates a head's row i with row i + half; llama.cpp, 2i with 2i + 1."""
    return matrix.reshape(heads, 2, -1, matrix.shape[1]).swapaxes(1, 2).reshape(matrix.shape)

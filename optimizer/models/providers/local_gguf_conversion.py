"""Converts a SmolLM or Granite checkpoint to GGUF, the format that llama.cpp runs."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from safetensors import safe_open

CHECKPOINT_FILES = ("config.json", "tokenizer.json", "model.safetensors")
TEMPLATE_FILE = "chat_template.jinja"  # Granite's lists the tools. SmolLM has none.
_WORKERS = 4  # Each holds a few float copies of one tensor, of up to 400 MB each.
_PRE_TOKENIZERS = {"llama": "smollm", "granite": "dbrx"}


def _read_settings(folder: Path) -> list[dict[str, Any]]:
    return [json.loads((folder / name).read_bytes()) for name in CHECKPOINT_FILES[:2]]


def architecture(folder: Path) -> str | None:
    """Returns the family's GGUF name, or None: others tokenize differently, and write nonsense."""
    config, tokenizer = _read_settings(folder)
    steps = [s["type"] for s in (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", ())]
    if config.get("rope_scaling"):
        return None
    if config.get("model_type") == "llama" and steps == ["Digits", "ByteLevel"]:
        return "llama"
    has_experts = config.get("num_local_experts")
    is_dense = {*config.get("layer_types", ())} == {"attention"} and not has_experts
    is_granite = config.get("model_type") == "granitemoehybrid" and steps == ["Split", "ByteLevel"]
    return "granite" if is_granite and is_dense else None


def convert(folder: Path, out: Path) -> None:
    """Quantizes the weights to eight bits. With four, the model's tool calls fall apart."""
    config, tokenizer = _read_settings(folder)
    family = architecture(folder)
    assert family
    partial = out.with_name(out.name + ".partial")
    writer = gguf.GGUFWriter(partial, family)
    _add_shape(writer, config)
    _add_tokenizer(writer, config, tokenizer)
    writer.add_tokenizer_pre(_PRE_TOKENIZERS[family])
    if family == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])
    if (folder / TEMPLATE_FILE).exists():
        writer.add_chat_template((folder / TEMPLATE_FILE).read_text(encoding="utf-8"))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    kinds = gguf.GGMLQuantizationType

    with safe_open(folder / "model.safetensors", framework="numpy") as checkpoint:

        def quantized(name: str) -> list[tuple[str, Any, Any]]:
            weight = checkpoint.get_tensor(name).astype(np.float32)
            kind = kinds.F32 if weight.ndim == 1 else kinds.Q8_0
            return [
                (names.get_name(part, try_suffixes=(".weight",)), gguf.quantize(values, kind), kind)
                for part, values in _as_llama(name, weight, config)
            ]

        with ThreadPoolExecutor(_WORKERS) as pool:
            for parts in pool.map(quantized, checkpoint.keys()):
                for name, tensor, kind in parts:
                    writer.add_tensor(name, tensor, raw_dtype=kind)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(out)


def _as_llama(name: str, weight: Any, config: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yields a checkpoint's tensor under the names and in the layout that llama.cpp expects."""
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    if heads := rotated.get(name.split(".")[-2]):
        # The hub stores a head's rotary pairs as two halves, and GGUF side by side.
        halves = weight.reshape(heads, 2, -1, weight.shape[1])
        yield name, halves.swapaxes(1, 2).reshape(weight.shape)
    elif "shared_mlp.input_linear" in name:  # Granite stacks the two.
        for half, values in zip(("gate", "up"), np.split(weight, 2), strict=True):
            yield name.replace("shared_mlp.input_linear", f"mlp.{half}_proj"), values
    else:
        yield name.replace("shared_mlp.output_linear", "mlp.down_proj"), weight


def _add_shape(writer: Any, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    width = config.get("shared_intermediate_size", config["intermediate_size"])
    writer.add_feed_forward_length(width)
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_tokenizer(writer: Any, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    added, merges = tokenizer["added_tokens"], tokenizer["model"]["merges"]
    vocabulary = {t["content"]: t.get("id") for t in added} | tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    kinds = gguf.TokenType
    # Control tokens are left out of a reply, and `<tool_call>` must stay in it.
    special = {
        t["content"]: kinds.CONTROL if t.get("special", True) else kinds.USER_DEFINED for t in added
    }
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list(tokens)
    writer.add_token_types([special.get(token, kinds.NORMAL) for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)

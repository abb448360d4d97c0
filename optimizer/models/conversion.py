"""A SmolLM checkpoint as a GGUF file, which is the form that llama.cpp runs."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
import numpy as np
from safetensors import safe_open

CHECKPOINT_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_WORKERS = 4  # Each holds a few float copies of one tensor, of up to 400 MB each.


def can_convert(config: dict[str, Any], tokenizer: dict[str, Any]) -> bool:
    """Other families split their text differently, and would run but talk nonsense."""
    steps = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", ())
    return (
        config.get("model_type") == "llama"
        and not config.get("rope_scaling")
        and [step["type"] for step in steps] == ["Digits", "ByteLevel"]
    )


def convert(folder: Path, out: Path) -> None:
    """Weights get eight bits. With four, the model's tool calls fall apart."""
    config = json.loads((folder / "config.json").read_bytes())
    partial = out.with_name(out.name + ".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    _add_shape(writer, config)
    _add_tokenizer(writer, config, json.loads((folder / "tokenizer.json").read_bytes()))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    kinds = gguf.GGMLQuantizationType

    with safe_open(folder / "model.safetensors", framework="numpy") as checkpoint:

        def quantized(name: str) -> tuple[str, Any, Any]:
            weight = checkpoint.get_tensor(name).astype(np.float32)
            if heads := rotated.get(name.split(".")[-2]):
                # The hub stores a head's rotary pairs as two halves, and GGUF side by side.
                halves = weight.reshape(heads, 2, -1, weight.shape[1])
                weight = halves.swapaxes(1, 2).reshape(weight.shape)
            kind = kinds.F32 if weight.ndim == 1 else kinds.Q8_0
            renamed = names.get_name(name, try_suffixes=(".weight",))
            return renamed, gguf.quantize(weight, kind), kind

        with ThreadPoolExecutor(_WORKERS) as pool:
            for name, tensor, kind in pool.map(quantized, checkpoint.keys()):
                writer.add_tensor(name, tensor, raw_dtype=kind)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(out)


def _add_shape(writer: Any, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_tokenizer(writer: Any, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    control = {token["content"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if t in control else kinds.NORMAL for t in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)

"""A Llama checkpoint of under a megabyte, laid out like SmolLM's, with random layers.

Its embeddings outweigh the layers, so that it answers any prompt with one call of `ping`.
"""

import json

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

CALL = ["<tool_call>", '[{"name":"ping",', '"arguments":{"n":1}}]', "</tool_call>"]
CONTROL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
WIDTH, HEADS, KEY_HEADS = 64, 2, 1
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
# Byte-level BPE gives each of the other bytes a letter from 256 up.
_BYTES = [*map(chr, _PRINTABLE), *map(chr, range(256, 512 - len(_PRINTABLE)))]
TOKENS = [*CONTROL, *_BYTES, "zq", *CALL]
_NEWLINE = chr(256 + ord("\n"))


def write_checkpoint(folder, **changes):
    folder.mkdir(parents=True)
    config = {
        "model_type": "llama",
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KEY_HEADS,
        "max_position_embeddings": 8192,
        "rope_theta": 10000,
        "rms_norm_eps": 1e-5,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    tokenizer = {
        "added_tokens": [{"content": token} for token in CONTROL],
        "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
        "model": {"vocab": {token: n for n, token in enumerate(TOKENS)}, "merges": ["z q"]},
    }
    (folder / "config.json").write_text(json.dumps(config | changes))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    weights = {name: value.astype(ml_dtypes.bfloat16) for name, value in _weights().items()}
    save_file(weights, folder / "model.safetensors")
    return weights


def _weights():
    random = np.random.default_rng(0).normal
    embeddings, head = random(size=(len(TOKENS), WIDTH)), np.zeros((len(TOKENS), WIDTH))
    for before, after in zip([_NEWLINE, *CALL], [*CALL, "<|im_end|>"], strict=True):
        head[TOKENS.index(after)] = embeddings[TOKENS.index(before)]
    narrow = WIDTH // HEADS * KEY_HEADS
    rows = {f"self_attn.{x}_proj": narrow if x in "kv" else WIDTH for x in "qkvo"}
    rows |= {f"mlp.{x}_proj": WIDTH for x in ("gate", "up", "down")}
    layer = {name: random(scale=0.02, size=(n, WIDTH)) for name, n in rows.items()}
    layer |= dict.fromkeys(["input_layernorm", "post_attention_layernorm"], np.ones(WIDTH))
    return {
        "model.embed_tokens.weight": embeddings,
        "model.norm.weight": np.ones(WIDTH),
        "lm_head.weight": head,
        **{f"model.layers.0.{name}.weight": value for name, value in layer.items()},
    }

"""Writes a SmolLM2 model's files as one GGUF file: conda-forge's llama.cpp has no converter.

Usage: to_gguf.py <folder> <file.gguf>
"""
import json
import sys
from pathlib import Path

import gguf
import numpy as np

folder, target = Path(sys.argv[1]), sys.argv[2]
config, tokenizer, settings = (
    json.loads((folder / f"{name}.json").read_text()) for name in ("config", "tokenizer", "tokenizer_config")
)
heads, shared_heads, layers = config["num_attention_heads"], config["num_key_value_heads"], config["num_hidden_layers"]


def tensors():
    """The weights are bfloat16, which is the upper half of a float32."""
    data = np.memmap(folder / "model.safetensors", mode="r")
    start = 8 + int(data[:8].view("<u8")[0])
    for name, entry in json.loads(bytes(data[8:start])).items():
        if name != "__metadata__":
            first, last = entry["data_offsets"]
            halves = data[start + first : start + last].view("<u2")
            yield name, (halves.astype("<u4") << 16).view("<f4").reshape(entry["shape"])


def interleaved(weights, count):
    """llama.cpp rotates neighbouring rows of a head together, and transformers rotates its two halves."""
    return weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


out = gguf.GGUFWriter(target, "llama")
out.add_block_count(layers)
out.add_context_length(config["max_position_embeddings"])
out.add_embedding_length(config["hidden_size"])
out.add_feed_forward_length(config["intermediate_size"])
out.add_head_count(heads)
out.add_head_count_kv(shared_heads)
out.add_layer_norm_rms_eps(config["rms_norm_eps"])
out.add_rope_freq_base(config["rope_theta"])

vocabulary = tokenizer["model"]["vocab"]
special = {token["id"] for token in tokenizer["added_tokens"]}
out.add_tokenizer_model("gpt2")
out.add_tokenizer_pre("smollm")
out.add_token_list(sorted(vocabulary, key=vocabulary.get))
out.add_token_types([gguf.TokenType.CONTROL if at in special else gguf.TokenType.NORMAL for at in range(len(vocabulary))])
out.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]])
out.add_bos_token_id(config["bos_token_id"])
out.add_eos_token_id(config["eos_token_id"])
out.add_add_bos_token(False)
out.add_chat_template(settings["chat_template"])

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
EIGHT_BITS = gguf.GGMLQuantizationType.Q8_0
for name, weights in tensors():
    if "q_proj" in name or "k_proj" in name:
        weights = interleaved(weights, heads if "q_proj" in name else shared_heads)
    known_as = names.get_name(name, try_suffixes=[".weight"])
    if weights.ndim == 1:
        out.add_tensor(known_as, weights)
    else:
        out.add_tensor(known_as, gguf.quantize(weights, EIGHT_BITS), raw_dtype=EIGHT_BITS)
out.write_header_to_file()
out.write_kv_data_to_file()
out.write_tensors_to_file()
out.close()

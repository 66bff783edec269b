"""SmolLM2's safetensors as 8-bit GGUF. Its makers publish no GGUF of that precision."""

from pathlib import Path

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal

from nooa_nb.core.events import Json

_Q8 = gguf.GGMLQuantizationType.Q8_0


def is_convertible(config: Json, tokenizer: Json) -> bool:
    """Any other design or tokenizer would load, and then write nonsense."""
    splitters = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", ())
    return (
        config.get("model_type") == "llama"
        and not config.get("rope_scaling")
        and "rope_theta" in config
        and [splitter["type"] for splitter in splitters] == ["Digits", "ByteLevel"]
        and len(tokenizer["model"]["vocab"]) == config["vocab_size"]
    )


def write_gguf(folder: Path, config: Json, tokenizer: Json, target: Path) -> None:
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    numbers = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(numbers, key=numbers.get))
    writer.add_token_types(
        [kinds.CONTROL if n in special else kinds.NORMAL for n in range(len(numbers))]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)
    writer.add_add_bos_token(False)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for key, tensor in SafetensorsLocal(folder / "model.safetensors").tensors.items():
        name, weights = str(names.get_name(key, try_suffixes=(".weight",))), _floats(tensor)
        if count := heads.get(key.split(".")[-2]):
            # transformers rotates the two halves of a head; llama.cpp rotates neighbours.
            halves = weights.reshape(count, 2, -1, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        if weights.ndim == 1:
            writer.add_tensor(name, weights)
        else:
            writer.add_tensor(name, gguf.quantize(weights, _Q8), raw_dtype=_Q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _floats(tensor: LocalTensor) -> np.ndarray:
    rows = np.asarray(tensor.mmap_bytes()).reshape(*tensor.shape[:-1], -1)
    return gguf.dequantize(rows, gguf.GGMLQuantizationType[tensor.dtype])

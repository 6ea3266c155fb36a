"""Converts SmolLM2's bfloat16 safetensors to an 8-bit GGUF file. The parts suit any model of Llama's shape."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

_QUANTIZED = gguf.GGMLQuantizationType.Q8_0


def convert(sources: dict[str, Path], target: Path) -> None:
    model, tokenizer, chat = (
        json.loads(sources[name].read_bytes()) for name in ("config.json", "tokenizer.json", "tokenizer_config.json")
    )
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    add_shape(writer, model)
    add_tokenizer(writer, model, tokenizer, "smollm")
    writer.add_chat_template(chat["chat_template"])
    for name, values in tensors(model, sources["model.safetensors"]):
        if values.ndim == 2:
            writer.add_tensor(name, gguf.quantize(values, _QUANTIZED), raw_dtype=_QUANTIZED)
        else:
            writer.add_tensor(name, values)
    write_out(writer)


def write_out(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_shape(writer: gguf.GGUFWriter, model: dict[str, Any]) -> None:
    writer.add_context_length(model["max_position_embeddings"])
    writer.add_embedding_length(model["hidden_size"])
    writer.add_block_count(model["num_hidden_layers"])
    writer.add_feed_forward_length(model["intermediate_size"])
    writer.add_head_count(model["num_attention_heads"])
    writer.add_head_count_kv(model["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(model["rms_norm_eps"])
    writer.add_rope_freq_base(model["rope_theta"])
    writer.add_rope_dimension_count(model["hidden_size"] // model["num_attention_heads"])


def add_tokenizer(writer: gguf.GGUFWriter, model: dict[str, Any], tokenizer: dict[str, Any], splitter: str) -> None:
    """`splitter` is llama.cpp's name for the way that the tokenizer first splits text."""
    added, kinds = tokenizer["added_tokens"], gguf.TokenType
    numbers = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    special = {token["id"]: kinds.CONTROL if token["special"] else kinds.USER_DEFINED for token in added}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(sorted(numbers, key=numbers.get))
    writer.add_token_types([special.get(number, kinds.NORMAL) for number in range(len(numbers))])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(model["bos_token_id"])
    writer.add_eos_token_id(model["eos_token_id"])
    writer.add_add_bos_token(False)


def tensors(model: dict[str, Any], source: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Each tensor of a safetensors file, under llama.cpp's name and in its layout."""
    raw = np.memmap(source, np.uint8, "r")
    start = 8 + int.from_bytes(bytes(raw[:8]), "little")
    header = json.loads(bytes(raw[8:start]))
    header.pop("__metadata__", None)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model["num_hidden_layers"])
    rotated_heads = {"q_proj": model["num_attention_heads"], "k_proj": model["num_key_value_heads"]}
    for name, tensor in header.items():
        gguf_name = names.get_name(name, try_suffixes=(".weight",))
        if gguf_name is None or tensor["dtype"] != "BF16":
            raise ValueError(f"the tensor {name} is not one that Berry can convert")
        first, last = (start + offset for offset in tensor["data_offsets"])
        # A bfloat16 is the upper half of a float32.
        widened = np.asarray(raw[first:last]).view(np.uint16).astype(np.uint32) << 16
        values = widened.view(np.float32).reshape(tensor["shape"])
        if heads := rotated_heads.get(name.split(".")[-2]):
            # llama.cpp interleaves the two halves of each head that the rotary embedding pairs up.
            values = values.reshape(heads, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        yield gguf_name, values

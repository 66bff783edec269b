"""Sentence embeddings on the CPU, from an ONNX model."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.user import notify

_TOKENIZER, _WEIGHTS = "tokenizer.json", "onnx/model_quantized.onnx"
_MOST_TOKENS = 256


class Embedder:
    def __init__(self, name: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(_fetch(name, _TOKENIZER))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # idle workers spin, and slow the search that follows
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            _fetch(name, _WEIGHTS), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [given.name for given in self._session.get_inputs()]

    def embed(self, text: str) -> Any:
        """A unit vector. One text at a time: in a batch, quantised results depend on the others."""
        import numpy as np

        tokens = self._tokenizer.encode(text)
        columns: dict[str, Sequence[int]] = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }
        feed = {name: np.array([columns[name]], np.int64) for name in self._inputs}
        vector = self._session.run(None, feed)[0][0].mean(axis=0)
        return vector / np.linalg.norm(vector)


@cache
def embedder(name: str) -> Embedder:
    try:
        return Embedder(name)
    except ImportError as error:
        raise ConfigError(
            f"Memory needs {error.name}. Install it with `pip install 'nooa_nb[memory]'`."
        ) from None


def _fetch(name: str, file: str) -> str:
    if (folder := Path(name).expanduser()).is_dir():
        if not (folder / file).is_file():
            raise ConfigError(f"The embedder's folder {folder} lacks {file}.")
        return str(folder / file)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        if isinstance(cached := try_to_load_from_cache(name, file), str):
            return cached
        notify(f"Downloading {file} of {name}, once.")
        return str(hf_hub_download(name, file))
    except Exception as error:  # the hub's errors share no base
        raise ConfigError(
            f"Cannot download {file} of the embedder {name} ({type(error).__name__}). "
            "Check the name and the connection, or give MemoryConfig(embedder=) a folder."
        ) from None

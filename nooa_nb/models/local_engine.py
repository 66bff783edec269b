"""The child process of the `local` route: fetches a model, loads it and answers on stdout.

Run as a script, with the model's name and a cache folder. It ends when its stdin closes.
"""

import hashlib
import json
import os
import queue
import re
import shutil
import sys
import threading
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil

_FILES = ["config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json",
          "special_tokens_map.json", "chat_template.jinja", "model*.safetensors",
          "model.safetensors.index.json"]  # fmt: skip
_SAMPLING = ("max_tokens", "temperature", "top_p", "top_k", "logprobs", "top_logprobs",
             "presence_penalty", "frequency_penalty")  # fmt: skip


_SPARE_BYTES = 1_000_000_000


class DownloadNeededError(Exception):
    pass


class Engine:
    def __init__(self, name: str, cache: Path) -> None:
        self._name, self._cache = name, cache
        # The engine's own prints must not land in the protocol.
        self._out = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
        self._requests: queue.Queue[tuple[dict[str, Any], threading.Event]] = queue.Queue()
        self._runner: Any = None
        self._first_memory = 0

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        while True:
            request, stop = self._requests.get()
            try:
                if self._runner is None:
                    self._runner = self._load(self._weights(request["may_download"]))
                self._generate(request["body"], stop)
                self._say(end=True, worn=self._is_worn(request["memory_limit"]))
            except DownloadNeededError as needed:
                self._say(end=True, download=needed.args[0])
            except Exception as error:
                self._say(end=True, error=re.split(r"\n\s*0: ", str(error))[0])  # no Rust backtrace

    def _is_worn(self, limit: int) -> bool:
        """Whether the prefix cache, which the engine never evicts on a CPU, has grown too far."""
        memory = psutil.Process().memory_info().rss
        self._first_memory = self._first_memory or memory
        is_tight = memory > limit or psutil.virtual_memory().available < _SPARE_BYTES
        return is_tight and memory > self._first_memory * 1.05

    def _listen(self) -> None:
        stop = threading.Event()
        for line in sys.stdin:
            if "stop" in (message := json.loads(line)):
                stop.set()
            else:
                stop = threading.Event()
                self._requests.put((message, stop))
        os._exit(0)

    def _say(self, **message: Any) -> None:
        self._out.write(json.dumps(message) + "\n")
        self._out.flush()

    def _weights(self, may_download: bool) -> Path:
        if (folder := Path(self._name).expanduser()).is_dir():
            return folder.resolve()
        from huggingface_hub import snapshot_download, try_to_load_from_cache
        from huggingface_hub.utils import tqdm

        say, name = self._say, self._name
        try:
            config = try_to_load_from_cache(name, "config.json")
            if isinstance(config, str) and _is_whole(Path(config).parent):
                return Path(config).parent
            files = snapshot_download(name, allow_patterns=_FILES, dry_run=True)
        except Exception as error:
            reason = str(error).strip().partition("\n")[0]
            raise RuntimeError(
                f"{name} is no folder, and the model hub did not give it ({reason}). "
                "Check the name and the connection."
            ) from None
        if not any(file.filename.endswith(".safetensors") for file in files):
            raise RuntimeError(f"{name} has no safetensors weights. Choose another model.")
        size = sum(file.file_size or 0 for file in files if file.will_download)
        if size and not may_download:
            raise DownloadNeededError(size)

        class Progress(tqdm):  # type: ignore[misc]
            done, tenths = 0.0, 0

            def __init__(self, *args: Any, **options: Any) -> None:
                self.counts_bytes = options.get("unit") == "B"
                super().__init__(*args, **options)

            def update(self, n: float | None = 1) -> None:
                self.done += (n or 0) * self.counts_bytes
                if size and (tenths := min(10, int(10 * self.done / size))) > Progress.tenths:
                    Progress.tenths = tenths
                    say(notice=f"Downloading {name}: {tenths * 10}% of {size / 1e9:.1f} GB")

        return Path(snapshot_download(name, allow_patterns=_FILES, tqdm_class=Progress))

    def _load(self, weights: Path) -> Any:
        """Quantizing takes most of a start, so its result is kept."""
        from mistralrs import Runner, Which

        files = sorted(
            (f.name, f.stat().st_size, f.stat().st_mtime) for f in weights.glob("*.safetensors")
        )
        if not files:
            raise RuntimeError(f"{weights} has no .safetensors file. Name the folder of a model.")
        quantization = _quantization()
        if quantization == "Q8K":  # quick to make, and the engine cannot read it back
            return Runner(
                Which.Plain(str(weights)), in_situ_quant=quantization, token_source="none"
            )
        identity = repr((str(weights), files, quantization, version("mistralrs")))
        kept = self._cache / hashlib.sha256(identity.encode()).hexdigest()[:16]
        if kept.is_dir():
            shards = sorted(map(str, kept.glob("*.uqff")))
            return Runner(Which.Plain(model_id=str(kept), from_uqff=shards), token_source="none")
        self._say(notice=f"Preparing {self._name} for this processor. This happens once.")
        self._cache.mkdir(parents=True, exist_ok=True)
        for stale in self._cache.glob("*.partial"):
            if time.time() - stale.stat().st_mtime > 3600:
                shutil.rmtree(stale, ignore_errors=True)
        partial = kept.with_suffix(f".{os.getpid()}.partial")
        partial.mkdir()
        which = Which.Plain(model_id=str(weights), write_uqff=str(partial / "model.uqff"))
        runner = Runner(which, in_situ_quant=quantization, token_source="none")
        try:
            partial.rename(kept)
        except OSError:  # another kernel was first
            shutil.rmtree(partial)
        return runner

    def _generate(self, body: dict[str, Any], stop: threading.Event) -> None:
        from mistralrs import ChatCompletionRequest

        options = {name: body[name] for name in _SAMPLING if name in body}
        if stops := body.get("stop"):
            options["stop_seqs"] = [stops] if isinstance(stops, str) else stops
        if "regex" in body:
            options |= {"grammar_type": "regex", "grammar": body["regex"]}
        elif schema := body.get("response_format", {}).get("json_schema", {}).get("schema"):
            # Free whitespace lets a small model pad without end.
            spacing = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
            grammar = json.dumps({**_closed(schema), "x-guidance": {**spacing, "lenient": True}})
            options |= {"grammar_type": "json_schema", "grammar": grammar}
        request = ChatCompletionRequest(
            messages=body["messages"], model="default", stream=True, **options
        )
        for chunk in self._runner.send_chat_completion_request(request):
            if stop.is_set():
                return
            self._say(**_as_json(chunk))


def _closed(schema: Any) -> Any:
    """Records take only their own fields, or a small model invents more."""
    if isinstance(schema, list):
        return [_closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    is_record = schema.get("type") == "object" and "properties" in schema
    closed = {key: _closed(value) for key, value in schema.items()}
    return {"additionalProperties": False, **closed} if is_record else closed


def _as_json(chunk: Any) -> dict[str, Any]:
    choice, usage = chunk.choices[0], chunk.usage
    piece = {"delta": {"content": choice.delta.content}, "finish_reason": choice.finish_reason}
    if token := choice.logprobs:
        top = [{"token": other.bytes, "logprob": other.logprob} for other in token.top_logprobs]
        piece["logprobs"] = {
            "content": [{"token": token.token, "logprob": token.logprob, "top_logprobs": top}]
        }
    if usage is None:
        return {"choices": [piece]}
    counts = {"prompt_tokens": usage.prompt_tokens, "completion_tokens": usage.completion_tokens}
    return {"choices": [piece], "usage": {**counts, "cost": 0}}


def _is_whole(folder: Path) -> bool:
    """Whether a download left all that is needed. Each file appears only once it is complete."""
    index = folder / "model.safetensors.index.json"
    weights = (
        json.loads(index.read_bytes())["weight_map"].values()
        if index.exists()
        else ["model.safetensors"]
    )
    return all(
        (folder / name).exists() for name in {*weights, "tokenizer.json", "tokenizer_config.json"}
    )


def _quantization() -> str:
    """Without AVX-512, the engine reads prompts four times faster in Q8K than in Q8_0."""
    processor = Path("/proc/cpuinfo")
    flags = processor.read_text() if processor.exists() else ""
    return "Q8K" if "avx2" in flags and "avx512" not in flags else "Q8_0"


if __name__ == "__main__":
    Engine(sys.argv[1], Path(sys.argv[2])).serve()

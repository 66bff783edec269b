"""The `local` route, on a real small model."""

import asyncio
import os
import shutil
import time
from typing import Literal

import psutil
import pytest
from support.kernel import Kernel

from nooa_nb import (
    ContextOverflowError,
    ModelError,
    PredictStrategy,
    Task,
    get_llm_client,
    strategy,
)
from nooa_nb.core.files import cache_folder
from nooa_nb.core.protocols import Request
from nooa_nb.execution.python_tool import PYTHON_SPEC
from nooa_nb.models.local.coaching import coached

pytestmark = [pytest.mark.local_model, pytest.mark.timeout(900), pytest.mark.xdist_group("local")]

SMALL = "local/HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITAL = Request("", [Task("What is the capital of France?")], params={"max_tokens": 20})
ENDLESS = Request("", [Task("Count.")], params={"max_tokens": 5000, "regex": "[0-9, ]{5000}"})


def engines(parent=None):
    children = psutil.Process(parent).children()
    return [
        child
        for child in children
        if child.status() != "zombie" and "local.engine" in " ".join(child.cmdline())
    ]


@pytest.fixture
async def client():
    client = get_llm_client(SMALL)
    yield client
    await client.aclose()
    assert not engines()


async def test_it_answers_streams_and_always_parses(client):
    pieces = []
    reply = await client.reply(CAPITAL, pieces.append)
    assert "Paris" in reply.text
    assert len(pieces) > 2
    assert reply.usage.output_tokens > 0

    @strategy(PredictStrategy(), llm=client)
    async def mood(text: str) -> Literal["glad", "sad"]: ...

    assert await mood("What a day!") in ("glad", "sad")


async def test_stop_ends_the_generation(client):
    began = asyncio.Event()
    await client.reply(CAPITAL)
    writing = asyncio.ensure_future(client.reply(ENDLESS, lambda _: began.set()))
    await began.wait()
    writing.cancel()
    async with asyncio.timeout(60):  # the whole generation would take minutes
        assert "Paris" in (await client.reply(CAPITAL)).text


async def test_a_killed_process_costs_one_request(client):
    await client.reply(CAPITAL)
    (engine,) = engines()
    with pytest.raises(ModelError, match="starts again"):
        await client.reply(ENDLESS, lambda _: engine.is_running() and os.kill(engine.pid, 9))
    assert "Paris" in (await client.reply(CAPITAL)).text


async def test_what_it_has_read_is_kept_between_steps_and_between_starts(client):
    async def tokens_read_again():
        task = Task("How many?", "Variables:\nt: pandas DataFrame, 2 rows × 1 column\n  'n': int64")
        request = Request("", [task], [PYTHON_SPEC], params={"max_tokens": 3})
        usage = (await client.reply(request)).usage
        assert usage.input_tokens > 400
        return usage.input_tokens - usage.cached_tokens

    await tokens_read_again()
    assert await tokens_read_again() == 1
    await client.aclose()
    kept = max((cache_folder() / "local").glob("*.opening"), key=os.path.getmtime)
    written = kept.stat().st_mtime_ns
    assert await tokens_read_again() < 60
    assert kept.stat().st_mtime_ns == written


@pytest.mark.parametrize(
    ("task", "draft"), [("What is the mean n?", ""), ("Plot a histogram of n.", "t.n.plot.hist()")]
)
async def test_the_form_of_a_first_step_holds_against_the_models_will(client, task, draft):
    context = "Variables:\nt: pandas DataFrame, 2 rows × 1 column\n  'n': int64"
    form = coached(Request("", [Task(task, context, draft=draft)], [PYTHON_SPEC])).params
    params = {"regex": form["regex"], "not_regex": form["not_regex"], "max_tokens": 12}
    reply = await client.reply(Request("", [Task("Write code that imports numpy.")], params=params))
    assert reply.text.startswith("```python\n")
    assert "\nimport" not in reply.text


async def test_a_gguf_file_is_used_as_it_is_and_a_broken_one_is_named(client, tmp_path):
    await client.reply(CAPITAL)
    (engine,) = engines()
    (mapped,) = {area.path for area in engine.memory_maps() if area.path.endswith(".gguf")}
    (tmp_path / "mine-Q8_0.gguf").symlink_to(mapped)
    (tmp_path / "mine-Q2_K.gguf").write_text("half a download")
    whole, broken = (get_llm_client(f"local/{tmp_path / name}") for name in ("", "mine-Q2_K.gguf"))
    try:
        assert "Paris" in (await whole.reply(CAPITAL)).text
        with pytest.raises(ModelError, match=r"mine-Q2_K\.gguf\. Is it a whole GGUF"):
            await broken.reply(CAPITAL)
    finally:
        await whole.aclose()
        await broken.aclose()


async def test_safetensors_of_another_design_are_refused(tmp_path):
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
        (tmp_path / name).write_text('{"model_type": "qwen2"}')
    client = get_llm_client(f"local/{tmp_path}")
    with pytest.raises(ModelError, match="Name a GGUF edition"):
        await client.reply(CAPITAL)
    await client.aclose()


async def test_a_prompt_past_the_window_is_an_overflow(client):
    with pytest.raises(ContextOverflowError):
        await client.reply(Request("", [Task("word " * 9000)]))


async def test_a_folder_that_holds_no_model(tmp_path):
    client = get_llm_client(f"local/{tmp_path}")
    with pytest.raises(ModelError, match=r"no \.gguf file"):
        await client.reply(CAPITAL)
    await client.aclose()


def test_first_use_in_a_kernel_asks_shows_progress_and_ends_with_it(tmp_path):
    kernel = Kernel(
        tmp_path,
        LLM_MODEL=SMALL,
        HF_HUB_CACHE=str(tmp_path / "hub"),
        XDG_CACHE_HOME=str(tmp_path / "hub"),
    )
    try:
        kernel.run("%load_ext nooa_nb")
        declined = kernel.attempt("%%agent\nHi", answers=["n"])
        assert "0.3 GB" in declined.questions[0]
        assert "Nothing was downloaded" in declined.error
        assert not list(tmp_path.rglob("*.safetensors"))
        kernel.run("prices = [3, 4]")
        ran = kernel.attempt(
            "%%agent --max-steps 1 -> n: int\nHow many prices?", answers=["y"], seconds=600
        )
        assert any("% of 0.3 GB" in state for state in ran.history)
        assert "```python" in ran.text
        (engine,) = engines(kernel.value("__import__('os').getpid()"))
    finally:
        kernel.close()
        shutil.rmtree(tmp_path / "hub")
    deadline = time.monotonic() + 20
    while engine.is_running() and engine.status() != "zombie":
        assert time.monotonic() < deadline
        time.sleep(0.1)

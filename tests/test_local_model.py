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
from nooa_nb.core.protocols import Request
from nooa_nb.models import local

pytestmark = [pytest.mark.local_model, pytest.mark.timeout(900), pytest.mark.xdist_group("local")]

SMALL = "local/HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITAL = Request("", [Task("What is the capital of France?")], params={"max_tokens": 20})
ENDLESS = Request("", [Task("Count.")], params={"max_tokens": 5000, "regex": "[0-9, ]{5000}"})


def engines(parent=None):
    children = psutil.Process(parent).children()
    return [
        child
        for child in children
        if child.status() != "zombie" and "local_engine" in " ".join(child.cmdline())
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


async def test_a_process_that_has_grown_is_renewed(client, monkeypatch):
    await client.reply(CAPITAL)
    (first,) = engines()
    monkeypatch.setattr(local, "RENEW_AT_BYTES", 0)
    for n in range(20):
        await client.reply(Request("", [Task(f"{n} word" * 200)], params={"max_tokens": 2}))
        if not first.is_running():
            break
    assert not first.is_running()


async def test_a_prompt_past_the_window_is_an_overflow(client):
    with pytest.raises(ContextOverflowError):
        await client.reply(Request("", [Task("word " * 9000)]))


async def test_a_folder_that_holds_no_model(tmp_path):
    client = get_llm_client(f"local/{tmp_path}")
    with pytest.raises(ModelError, match=r"no \.safetensors"):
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

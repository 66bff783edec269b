"""`map` against an endpoint that answers at once, one that takes 200 ms, and at scale.

python benchmarks/batches.py rate [--peers PEERS_PYTHON]
python benchmarks/batches.py latency
python benchmarks/batches.py scale [--rows 1000000] [--http]
"""

import argparse
import json
import os
import subprocess
import threading
import time
from pathlib import Path
from typing import Any

import psutil
from instant_endpoint import TICKET, instant_endpoint
from pydantic import BaseModel

from nooa_nb import Agent, LLMClient, PredictStrategy, get_llm_client, strategy
from nooa_nb.models.settings import ModelSettings

PEERS = ("with_pydantic_ai", "with_smolagents", "with_nooa")


class Ticket(BaseModel):
    topic: str
    urgent: bool


class Support(Agent):
    """You triage support mail."""

    @strategy(PredictStrategy())
    def triage(self, text: str) -> Ticket:
        """Make a ticket of this message."""
        ...

    @strategy(PredictStrategy())
    def urgent(self, text: str) -> bool:
        """Is this message urgent?"""
        ...


class InProcess:
    """Stands in for the connection alone. Unlike FakeLLMClient, it keeps no requests."""

    async def send(self, body: dict[str, Any], on_chunk: Any) -> None:
        on_chunk({"choices": [{"message": {"content": '{"value": true}'}}]})

    async def aclose(self) -> None:
        """Nothing is open."""


def messages(rows: int) -> list[str]:
    """All different, so that each is asked."""
    return [f"Invoice {number} was charged twice." for number in range(rows)]


def timed(method: Any, texts: list[str], concurrency: int) -> tuple[float, float, Any]:
    """Calls a second, processor milliseconds a call, and the results."""
    started, used = time.perf_counter(), time.process_time()
    results = method.map(texts, concurrency=concurrency, progress=False)
    seconds, used = time.perf_counter() - started, time.process_time() - used
    return len(texts) / seconds, 1000 * used / len(texts), results


def over_http(base: str, rows: int, concurrency: int) -> tuple[float, float]:
    triage = Support(llm=get_llm_client("typed", api_base=base)).triage
    triage("Imports and connects.")
    speed, used, results = timed(triage, messages(rows), concurrency)
    assert results == [Ticket(**TICKET)] * rows
    return speed, used


def rate(address: str, options: argparse.Namespace) -> None:
    speed, used = over_http(f"{address}/v1", options.rows or 10_000, 50)
    print(f"map: {speed:,.0f} calls/s, {used:.2f} ms of processor time a row")
    for peer in PEERS if options.peers else ():
        command = [options.peers, Path(__file__).parent / "contenders" / "measure.py", peer]
        environment = {**os.environ, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        printed = subprocess.check_output([*command, "typed", f"{address}/v1"], env=environment)
        theirs = json.loads(printed.splitlines()[-1])["batch"]
        print(
            f"{peer.removeprefix('with_')}: {theirs:,.0f} calls/s; map does {speed / theirs:.1f} times that"
        )


def latency(address: str, options: argparse.Namespace) -> None:
    speed, _ = over_http(f"{address}/after/0.2/v1", options.rows or 10_000, 200)
    print(
        f"200 ms replies, 200 at a time: {speed:,.0f} calls/s, {speed / (200 / 0.2):.1%} of the ideal"
    )


def scale(address: str, options: argparse.Namespace) -> None:
    """In process the results are booleans, which take only their places in the list."""
    if options.http:
        method = Support(llm=get_llm_client("typed", api_base=f"{address}/v1")).triage
    else:
        method = Support(llm=LLMClient(ModelSettings("scripted"), InProcess())).urgent
    most, process, peak = options.rows or 1_000_000, psutil.Process(), 0
    method.map(messages(min(most, 12_000)))  # fills the bounded store of spans

    def watch() -> None:
        nonlocal peak
        while True:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)

    threading.Thread(target=watch, daemon=True).start()
    for rows in (most // 10, most):
        texts = messages(rows)
        peak = before = process.memory_info().rss
        speed, used, results = timed(method, texts, 50)
        grown = max(peak, process.memory_info().rss) - before
        assert len(results) == rows
        assert all(results)
        print(
            f"{rows:,} rows: {speed:,.0f} calls/s, {used:.2f} ms a row, "
            f"peak {grown / 1e6:.0f} MB more, results included"
        )
        del texts, results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["rate", "latency", "scale"])
    parser.add_argument("--rows", type=int)
    parser.add_argument("--peers", help="the Python of an environment with the peers")
    parser.add_argument("--http", action="store_true", help="scale over HTTP, which takes longer")
    arguments = parser.parse_args()
    with instant_endpoint() as endpoint:
        globals()[arguments.what](endpoint, arguments)

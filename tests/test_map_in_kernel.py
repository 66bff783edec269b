import json
import os
import re
import signal
import threading
from collections import Counter

import pytest
from support import py
from support.endpoint import Hang, Http
from support.flaky import Flaky
from support.kernel import Kernel

SQUARES = """
from nooa_nb import Agent, PredictStrategy, strategy
class Squares(Agent):
    @strategy(PredictStrategy())
    {prefix}def square(self, number: int) -> int: ...
"""


def number_in(body):
    return int(re.search(r"number(?::| ?: int =) (\d+)", json.dumps(body["messages"]))[1])


@pytest.mark.both_stacks
@pytest.mark.parametrize(("prefix", "wait"), [("", ""), ("async ", "await ")])
def test_after_stop_the_same_call_does_what_is_missing(kernel, endpoint, prefix, wait):
    endpoint.always = lambda body: (
        Hang() if number_in(body) >= 6 else {"value": number_in(body) ** 2}
    )
    kernel.run(SQUARES.format(prefix=prefix))
    call = f"squares = {wait}Squares().square.map(range(10), concurrency=2)"
    stopped = kernel.attempt(call, stop_when=lambda _: len(endpoint.requests) == 8)
    assert stopped.error
    assert re.search(r"6 of 10 rows · [\d.,]+/s · 0 errors · 600 tokens in.* stopped", stopped.text)
    endpoint.reset()
    endpoint.always = lambda body: {"value": number_in(body) ** 2}
    resumed = kernel.run(SQUARES.format(prefix=prefix) + call)
    assert "10 of 10 rows · 6 reused" in resumed.text
    assert '<progress value="10"' in resumed.html
    assert sorted(map(number_in, endpoint.requests)) == [6, 7, 8, 9]
    assert kernel.value("squares") == [n * n for n in range(10)]


def test_a_job_outlives_failing_replies_and_a_killed_kernel(tmp_path):
    class KilledError(Exception):
        pass

    def kill_midway(_):
        if len(server.answered) >= 5_000:
            os.kill(kernel.manager.provisioner.pid, signal.SIGKILL)
            raise KilledError

    job = SQUARES.format(prefix="") + (
        "squares = Squares().square.map(range(10_000), concurrency=200, checkpoint='squares.db')\n"
        "assert squares == [n * n for n in range(10_000)]"
    )
    with Flaky() as server:
        kernel = Kernel(tmp_path, LLM_MODEL="squares", LLM_BASE_URL=server.url)
        with pytest.raises(KilledError):
            kernel.attempt(job, watch=kill_midway, seconds=200)
        kernel.close()
        assert len(server.answered) < 10_000
        kernel = Kernel(tmp_path, LLM_MODEL="squares", LLM_BASE_URL=server.url)
        try:
            kernel.run(job, seconds=200)
        finally:
            kernel.close()
    assert len(server.faults) == 3
    assert server.faults.total() > 2_000
    assert server.answered.total() - 10_000 <= 200


CLUSTER = '''
import enum, os, sqlite3, time
import dask.dataframe as dd, pandas as pd
from distributed import Client, LocalCluster
from pydantic import BaseModel
from nooa_nb import Agent, ConfigError, PredictStrategy, strategy
from nooa_nb.core.spans import store

__spec__ = None  # multiprocessing reads it, and %reset took it away
STYLE, OFFSET, connection = "exact", 100, sqlite3.connect(":memory:")

class Square(BaseModel):
    value: int

class Squares(Agent):
    """You are {STYLE}."""
    def process(self) -> int:
        return os.getpid()
    @strategy(PredictStrategy())
    def square(self, number: int) -> Square:
        """Be {STYLE}."""
        ...
    def where(self, number: int) -> tuple[int, int]:
        """Add OFFSET, and say where."""
        ...

cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None,
                       worker_dashboard_address="127.0.0.1:0", scheduler_kwargs={"dashboard_address": "127.0.0.1:0"})
client = Client(cluster)
'''


def test_a_dask_cluster_gives_the_same_results_also_when_a_worker_dies(kernel, endpoint):
    def reply(body):
        if "tools" in body:
            return py("return_result((number + OFFSET, self.process()))")
        if number_in(body) == 1020 and not killed.is_set():
            killed.set()
            os.kill(workers[0], signal.SIGKILL)
        return Http(400, "refused") if number_in(body) == 666 else {"value": number_in(body) ** 2}

    endpoint.always, killed = reply, threading.Event()
    try:
        kernel.run(CLUSTER, seconds=200)
        workers = kernel.value("list(client.run(os.getpid).values())")
        places = kernel.value("Squares().where.map(range(6), client=client, progress=False)")
        assert [total for total, _ in places] == list(range(100, 106))
        assert {process for _, process in places} == set(workers)

        endpoint.times.clear()
        kernel.run("""
store.clear()
paced = Squares().square.map([1, 2, 3, 666], client=client, requests_per_minute=120, errors="keep")
assert paced[:3] == [Square(value=1), Square(value=4), Square(value=9)]
assert "refused" in repr(paced[3])
assert sum(span["kind"] == "run" for span in store.spans()) == 4
""")
        assert (
            max(endpoint.times) - min(endpoint.times) > 1
        )  # two limits of their own would allow 0.5

        kernel.run("""
numbers = pd.DataFrame({"number": range(1000, 1060), "other": "x"}, index=range(500, 560))
frame = dd.from_pandas(numbers, npartitions=3)
frame["square"] = Squares().square.map(frame, client=client, concurrency=8)
assert frame.compute().square.equals(pd.Series(Squares().square.map(numbers)))
""")
        assert killed.is_set()
        assert all("exact" in str(body) for body in endpoint.requests)
        assert max(Counter(map(number_in, endpoint.requests[-120:])).values()) <= 3
        refused = kernel.attempt(
            "a = Squares(); a.db = connection; a.square.map([1], client=client)"
        )
        assert "cannot go to the Dask workers" in refused.error
    finally:
        kernel.attempt("client.close(); cluster.close(); connection.close()")

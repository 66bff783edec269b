import asyncio
import enum
import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pandas as pd
import psutil
import pytest
from support import last_message, py

from nooa_nb import (
    Agent,
    CodeActStrategy,
    ConfigError,
    FakeLLMClient,
    IsolatedKernel,
    SerializationError,
    hidden,
    set_approval,
    strategy,
)

needs_bubblewrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
TAX = 0.25


class Size(enum.Enum):
    SMALL = 1
    LARGE = 2


@dataclass
class Box:
    size: Size
    weight: float
    owner: Annotated[str, hidden] = ""


def solver(kernel, *steps, returns=object):
    class Solver(Agent, llm=FakeLLMClient(map(py, steps))):
        @strategy(CodeActStrategy(kernel=kernel))
        async def solve(self, data=None) -> returns:
            """Solve it, with TAX."""
            ...

    return Solver()


def told(agent):
    return [m["content"] for m in agent.llm.requests[-1]["messages"] if m["role"] == "tool"]


@pytest.fixture(scope="module")
def isolated():
    kernel = IsolatedKernel()
    yield kernel
    kernel.close()


@pytest.mark.both_stacks
async def test_data_goes_in_and_comes_back(isolated):
    sales = pd.DataFrame({"day": pd.to_datetime(["2031-01-01"]), "net": [8.0]}, index=["a"])
    agent = solver(
        isolated,
        "import os\ndata['gross'] = data.net * (1 + TAX) + self.fee\nprint(os.getpid())",
        "data['gros']",
        "return_result([1])",
        "return_result(lambda: 1)",
        "return_result(data)",
        returns=pd.DataFrame,
    )
    agent.fee = 1
    pd.testing.assert_frame_equal(await agent.solve(sales), sales.assign(gross=11.0))
    pid, missing, invalid, not_data = told(agent)
    assert int(pid) != os.getpid()
    assert "data['gros']" in missing
    assert "KeyError" in missing
    assert "site-packages" not in missing
    assert "not a valid DataFrame" in invalid
    assert "holds a function" in not_data

    again = solver(
        isolated,
        "print('os' in dir(), vars(data))",
        "return_result(Box(size=Size.LARGE, weight=data.weight + data.size.value))",
        returns=Box,
    )
    assert await again.solve(Box(Size.SMALL, 2.0, "Ann")) == Box(Size.LARGE, 3.0)
    assert told(again) == ["False {'size': <Size.SMALL: 1>, 'weight': 2.0}"]


async def test_risky_effects_still_ask(isolated, tmp_path):
    (path := tmp_path / "sales.csv").write_text("kept")
    agent = solver(isolated, "import os; os.remove(data)", "input('Year?')", "return_result(1)")
    await agent.solve(str(path))
    assert path.exists()
    assert "nobody is there to approve" in told(agent)[0]
    assert "Nobody can type" in told(agent)[1]
    set_approval("allow files")
    await solver(isolated, "import os; os.remove(data); return_result(1)").solve(str(path))
    assert not path.exists()


async def test_a_stop_ends_the_code_and_calls_run_side_by_side(isolated, tmp_path):
    started = tmp_path / "started"
    busy = asyncio.ensure_future(
        solver(isolated, "open(data, 'w').close()\nwhile True: pass").solve(str(started))
    )
    while not started.exists() and not busy.done():
        await asyncio.sleep(0.02)
    assert await solver(isolated, "return_result(data)").solve(2) == 2
    busy.cancel()
    with pytest.raises(asyncio.CancelledError):
        await busy
    assert await solver(isolated, "return_result(data)").solve(3) == 3


@pytest.mark.parametrize(
    ("code", "cause", "limits"),
    [
        ("import ctypes; ctypes.string_at(0)", "Segmentation fault", {}),
        ("import os; os._exit(3)", "exited with code 3", {}),
        (
            "import time; hog = [b'x' * 10**7 for _ in range(100)]; time.sleep(60)",
            "memory limit of 300 MB",
            {"memory_mb": 300},
        ),
        ("sum(range(10**18))", "ignored an interrupt", {"timeout": 2}),
    ],
)
async def test_a_disaster_costs_one_step(code, cause, limits):
    before = set(psutil.Process().children())
    kernel = IsolatedKernel(**limits)
    agent = solver(kernel, f"data.append(9)\n{code}", "return_result(sum(data))")
    assert await agent.solve([1, 2]) == 3
    assert cause in told(agent)[0]
    kernel.close()
    assert set(psutil.Process().children()) <= before


async def test_a_slow_step_is_interrupted_and_no_key_goes_in(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "test-key-0000")
    monkeypatch.setenv("ODDLY_NAMED", "test-value-1111")
    kernel = IsolatedKernel(timeout=1)
    agent = solver(
        kernel, "import os, time; n = 4; time.sleep(60)", "return_result([n, *os.environ])"
    )
    with pytest.raises(SerializationError, match="data holds a secret"):
        await agent.solve({"note": "use test-key-0000"})
    with pytest.raises(SerializationError, match="data holds a module"):
        await agent.solve(os)
    kept, *names = await agent.solve()
    kernel.close()
    assert "time limit of 1 s" in told(agent)[0]
    assert kept == 4
    assert not {"SHOP_API_KEY", "ODDLY_NAMED"} & set(names)


TRIES = """
import importlib.util, socket
def fails(action):
    try:
        action()
    except OSError:
        return True
    return False
open("made.txt", "w").write("inside")
return_result([
    fails(lambda: socket.create_connection(("127.0.0.1", data["port"]), 2).close()),
    fails(lambda: open(data["outside"]).read()),
    fails(lambda: open(data["shared"], "a").close()),
    fails(lambda: open(data["kept"], "a").close()),
    fails(lambda: open(data["shared"]).read()),
    importlib.util.find_spec("nooa_nb") is None,
])
"""


@needs_bubblewrap
@pytest.mark.both_stacks
async def test_a_contained_kernel_has_no_network_and_one_folder(endpoint, tmp_path, isolated):
    (tmp_path / "work").mkdir()
    for name in ("outside", "shared", "work/kept"):
        (tmp_path / name).write_text(name)
    port = int(endpoint.url.split(":")[2].partition("/")[0])
    data = {"port": port, "outside": str(tmp_path / "outside"), "shared": str(tmp_path / "shared")}
    data["kept"] = str(tmp_path / "work/kept")
    kernel = IsolatedKernel(
        contain=True, folder="work", readable=["shared", "work/kept"], timeout=3
    )
    agent = solver(kernel, "import ctypes; ctypes.string_at(0)", "while True: pass", TRIES)
    assert await agent.solve(data) == [True, True, True, True, False, True]
    kernel.close()
    assert "Segmentation fault" in told(agent)[0]
    assert "Variables set so far are kept" in told(agent)[1]
    assert Path("work/made.txt").read_text() == "inside"

    set_approval("allow")  # without the walls, the same tries succeed
    uncontained = solver(isolated, TRIES)
    assert await uncontained.solve(data) == [False] * 6
    assert Path("made.txt").exists()


async def test_what_cannot_be_had_is_refused_before_the_model_is_asked(monkeypatch, tmp_path):
    async def refusal(kernel):
        agent = solver(kernel, "return_result(1)")
        with pytest.raises(ConfigError) as caught:
            await agent.solve()
        assert not agent.llm.requests
        return str(caught.value)

    spec = {"argv": [sys.executable, "-c", "exit('no ipykernel')"], "language": "python"}
    (tmp_path / "kernels/broken").mkdir(parents=True)
    (tmp_path / "kernels/broken/kernel.json").write_text(json.dumps({**spec, "display_name": "b"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    assert "no ipykernel" in await refusal("broken")
    assert "python3" in await refusal("pyhton3")
    assert "connection file" in await refusal("missing.json")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "no `bwrap` here" in await refusal(IsolatedKernel(contain=True))
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'No permission.' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    assert "No permission" in await refusal(IsolatedKernel(contain=True))
    with pytest.raises(ConfigError, match="already running"):
        IsolatedKernel("kernel.json", contain=True)


async def test_a_running_kernel_is_joined_and_left_running(tmp_path):
    from support.kernel import Kernel

    theirs = Kernel(tmp_path)
    try:
        theirs.run("stock = 40; open('old.txt', 'w').close()")
        joined = IsolatedKernel(theirs.manager.connection_file)
        assert await solver(joined, "return_result(stock + data)").solve(2) == 42
        joined.close()
        theirs.run("import os; os.remove('old.txt')")
        assert theirs.value("stock") == 40
    finally:
        theirs.close()


@pytest.mark.both_stacks
def test_cells_share_one_other_kernel(kernel, endpoint):
    kernel.run("import sqlite3; con = sqlite3.connect(':memory:'); prices = [1, 2]; other = 5")
    endpoint.script(
        py("prices.append(3); print('other' in dir())"),
        "Done.",
        py("return_result(sum(prices))"),
        py("import os; os._exit(1)"),
        py("from IPython.display import HTML\nHTML('<b>bold</b>')"),
        py("return_result(sum(prices))"),
    )
    ran = kernel.run("%%agent --kernel python3\nAdd 3 to prices, and leave con alone.")
    assert last_message(endpoint.requests) == "False"
    assert any("con holds a Connection" in text for text in [*ran.history, str(endpoint.requests)])
    kernel.run("%%agent --kernel python3 -> total: int\nSum prices.")
    assert kernel.value("total, prices") == (6, [1, 2])
    ran = kernel.run("%%agent --kernel python3 -> total: int\nSum them again.")
    assert "<b>bold</b>" in ran.html
    assert kernel.value("total") == 3
    kernel.run("con.close()")

    endpoint.script(py("prices.clear()"), "Done.", py("return_result([*prices, 'other' in dir()])"))
    kernel.run("%%agent --kernel python3\nEmpty prices, and look at other.")
    kernel.run("prices = [1, 2]; del other")
    kernel.run("%%agent --kernel python3 -> seen: list\nList prices.")
    assert kernel.value("seen") == [1, 2, False]

    endpoint.script(py("best = [max(prices)]"), "I stored it in best.")
    kernel.run("%%agent --kernel python3 -> best\nFind the highest of prices.")
    assert kernel.value("best") == [2]
    endpoint.script(py("print(best)"), "It is 2.")
    kernel.run("%%agent --kernel python3 -> best\nSay it in words.")
    assert kernel.value("best") == "It is 2."
    endpoint.script(py("best = lambda: 2"), "Stored.", py("best = '3'"), "Stored.")
    kernel.run("%%agent --kernel python3 -> best: int\nAdd one.")
    assert "holds a function" in str(endpoint.requests[-1])
    assert kernel.value("best") == 3

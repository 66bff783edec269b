"""Class agents in a real kernel: loops, threads, Stop and exits."""

import time

import pytest
from support import last_message, py
from support.endpoint import Hang, Http

pytestmark = pytest.mark.both_stacks


AGENT = '''
import asyncio, sys
from nooa_nb import Agent
class Worker(Agent):
    def now(self, task: str = "") -> int:
        """Do {task}."""
        ...
    async def later(self, task: str = "") -> int:
        """Do {task}."""
        ...
worker = Worker()
'''
CALLS = ["worker.now()", "await worker.later()", "%%agent worker\nDo it."]
MARK = "open('started', 'w').close()\n"


def test_blocking_awaited_and_blocking_again(routed_kernel, endpoint):
    endpoint.script(*(py(f"return_result({n})") for n in range(4)))
    routed_kernel.run(AGENT)
    routed_kernel.run("a = worker.now()")
    routed_kernel.run("b = await worker.later()\nc = worker.now()")
    routed_kernel.run("d = worker.now()")
    assert routed_kernel.value("a, b, c, d") == (0, 1, 2, 3)


@pytest.mark.parametrize("call", CALLS)
def test_code_runs_on_the_thread_of_the_users_connection(kernel, endpoint, call):
    kernel.run(AGENT + "import sqlite3\ncon = sqlite3.connect(':memory:')")
    endpoint.script(py("return_result(con.execute('select 40 + 2').fetchone()[0])"))
    assert "42" in kernel.run(call).outputs[-1]["text/plain"]


@pytest.mark.parametrize("prefix", ["", "%%time\n"])
def test_a_class_cell_can_run_again(kernel, endpoint, prefix):
    cell = (
        prefix
        + '''from dataclasses import dataclass
from nooa_nb import Agent
@dataclass
class Point:
    x: int
class Finder(Agent):
    scale: int = 2
    """Metres in a unit."""
    def plain(self): pass
    def find(self) -> Point:
        hint = 3
        ...
'''
    )
    endpoint.always = py("return_result({'x': hint * self.scale})")
    for _ in range(2):
        kernel.run(cell)
        kernel.run("found = Finder().find()")
        assert kernel.value("type(found) is Point, found.x, Finder().plain()") == (True, 6, None)
        assert "Metres in a unit." in last_message(endpoint.requests)


@pytest.mark.parametrize("call", CALLS)
def test_stop_during_a_reply(routed_kernel, endpoint, call):
    routed_kernel.run(AGENT)
    endpoint.script(Hang(), py("return_result(5)"))
    assert routed_kernel.attempt(call, stop_when=lambda _: endpoint.requests, seconds=40).error
    assert len(endpoint.requests) == 1
    routed_kernel.run("n = worker.now('go on')")
    assert routed_kernel.value("n") == 5


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    "stuck",
    [
        MARK + "while True: pass",
        MARK + "import time; time.sleep(600)",
        MARK + "await asyncio.sleep(600)",
        "while True:\n    try:\n        " + MARK + "        while True: pass\n    except: pass",
        "async def spin():\n    "
        + MARK
        + "    while True: pass\nawait asyncio.gather(spin(), spin())",
    ],
    ids=["busy", "asleep", "awaiting", "catching", "in a task"],
)
def test_stop_during_a_step_then_go_on(kernel, endpoint, tmp_path, call, stuck):
    kernel.run(AGENT + "runs = []")
    endpoint.script(py(f"runs.append(1)\n{stuck}"), py("return_result(5)"))
    assert kernel.attempt(
        call, stop_when=lambda _: (tmp_path / "started").exists(), seconds=30
    ).error
    assert len(endpoint.requests) == 1
    kernel.run("n = worker.now('go on')")
    assert "interrupted" in endpoint.requests[1]["messages"][-2]["content"]
    assert kernel.value("n, runs, type(sys.stdout).__name__") == (5, [1], "OutStream")


@pytest.mark.parametrize("inner", ["self.now('inner')", "await self.later('inner')"])
def test_stop_in_a_nested_call_ends_the_outer_one(kernel, endpoint, tmp_path, inner):
    kernel.run(AGENT + "after = []")
    endpoint.script(py(f"{inner}\nafter.append(1)"), py(MARK + "while True: pass"))
    assert kernel.attempt(
        "await worker.later()", stop_when=lambda _: (tmp_path / "started").exists()
    ).error
    assert (kernel.value("after"), len(endpoint.requests)) == ([], 2)


def test_stop_ends_calls_that_wait_their_turn(kernel, endpoint, tmp_path):
    kernel.run(
        AGENT
        + "gate = asyncio.Semaphore(2)\nasync def one():\n    async with gate: return await worker.later()"
    )
    endpoint.script(py(MARK + "while True: pass"), Hang())
    started = lambda _: len(endpoint.requests) == 2 and (tmp_path / "started").exists()  # noqa: E731
    assert kernel.attempt(
        "await asyncio.gather(*(one() for _ in range(9)))", stop_when=started
    ).error
    kernel.run("await asyncio.sleep(0.3)")
    assert len(endpoint.requests) == 2


def test_a_rate_limit_wait_is_visible_and_can_be_stopped(routed_kernel, endpoint):
    endpoint.script(Http(429, "slow down", {"Retry-After": "200"}))
    ran = routed_kernel.attempt(
        "%%agent\nGo", stop_when=lambda ran: "Waiting 200.0 s" in ran.text, seconds=40
    )
    assert ran.error == "Stopped. The work done so far is kept."
    assert len(endpoint.requests) == 1


@pytest.mark.parametrize("call", CALLS[1:])
@pytest.mark.parametrize(
    "leave",
    [
        "exit()",
        "quit()",
        "sys.exit(2)",
        "import os; os._exit(1)",
        "async def f(): sys.exit()\nawait asyncio.gather(f())",
    ],
)
def test_an_exit_ends_only_the_step(kernel, endpoint, call, leave):
    kernel.run(AGENT)
    endpoint.script(py(f"global n\nn = 4\n{leave}\nn = 5"), py("return_result(1)"))
    assert not kernel.run(call).payload
    assert "Exiting is not allowed" in last_message(endpoint.requests)
    time.sleep(0.15)  # a kernel that was asked to exit does so after the cell
    assert kernel.value("n") == 4


@pytest.mark.parametrize(
    "waits",
    [
        "input('Which year?')",
        "breakpoint()",
        "import getpass; getpass.getpass()",
        "import pdb; pdb.set_trace()",
    ],
)
def test_input_and_breakpoints_fail_at_once(kernel, endpoint, waits):
    endpoint.script(py(waits), "Fine.")
    assert not kernel.run("%%agent\nGo", answers=[], seconds=30).questions
    assert "Nobody can type" in last_message(endpoint.requests)


def test_overlapping_runs_keep_their_own_output_and_figures(kernel, endpoint):
    def reply(body):
        if body["messages"][-1]["role"] == "tool":
            return py("return_result(1)")
        return py(
            "plt.plot([1])\nfor _ in range(3):\n    print(task)\n    await asyncio.sleep(0.05)\nprint(len(plt.gca().lines))"
        )

    kernel.run(AGENT + "import matplotlib.pyplot as plt\nstdout = sys.stdout")
    endpoint.always = reply
    ran = kernel.run("_ = await asyncio.gather(worker.later('left'), worker.later('right'))")
    told = sorted(
        last_message([request]).partition("\n<Figure")[0] for request in endpoint.requests[2:]
    )
    assert told == ["left\nleft\nleft\n1", "right\nright\nright\n1"]
    shown = [output["text/plain"] for output in ran.outputs if "text/html" in output]
    assert sorted(("left" in text, "right" in text) for text in shown) == [
        (False, True),
        (True, False),
    ]
    assert sum("image/png" in output for output in ran.outputs) == 2
    assert kernel.value("sys.stdout is stdout")


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(("answer", "survives"), [("y", False), ("", True), ("no", True)])
def test_the_user_is_asked_before_a_file_goes(kernel, endpoint, tmp_path, call, answer, survives):
    (data := tmp_path / "data.csv").write_text("1")
    kernel.run(AGENT)
    endpoint.script(py("import os; os.remove('data.csv')"), py("return_result(1)"))
    (question,) = kernel.run(call, answers=[answer]).questions
    assert f"delete {data}" in question
    assert data.exists() is survives


def test_time_spent_answering_is_not_the_steps(kernel, endpoint, tmp_path):
    (tmp_path / "a").touch()
    (tmp_path / "b").touch()
    kernel.run(
        AGENT.replace(
            "    def now",
            "    @strategy(CodeActStrategy(CodeActConfig(cell_timeout=1)))\n    def now",
        ).replace("import Agent", "import *")
    )
    endpoint.script(py("import os; os.remove('a'); os.remove('b'); return_result(1)"))
    ran = kernel.run("worker.now()", answers=[lambda: time.sleep(1.5) or "all"])
    assert len(ran.questions) == 1
    assert not (tmp_path / "b").exists()


def test_stop_at_a_question_refuses(kernel, endpoint, tmp_path):
    (tmp_path / "a").touch()
    endpoint.script(py("import os; os.remove('a')"))
    assert (
        "Stopped"
        in kernel.attempt("%%agent\nGo", answers=[], stop_when=lambda ran: ran.questions).error
    )
    assert (tmp_path / "a").exists()


def test_every_step_can_be_approved(kernel, endpoint):
    kernel.run("%agent approve every")
    endpoint.script(py("a = 1"), py("b = 2"), "Done.")
    ran = kernel.run("%%agent\nGo", answers=["y", "n"])
    assert "b = 2" in ran.questions[1]
    assert kernel.value("a, 'b' in globals()") == (1, False)


@pytest.mark.parametrize(
    "line",
    ["!touch made", "x = !touch made", "%pip install nothing", "%%bash\ntouch made", "%reset -f"],
)
def test_shell_lines_and_magics_are_refused_with_nobody_to_ask(kernel, endpoint, tmp_path, line):
    kernel.run("kept = 1")
    endpoint.script(py(line), "Fine.")
    kernel.run("%%agent\nGo")
    assert "nobody is there" in last_message(endpoint.requests)
    assert not (tmp_path / "made").exists()
    assert kernel.value("kept") == 1

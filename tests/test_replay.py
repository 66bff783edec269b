import asyncio
import subprocess
import sys
import tempfile
from pathlib import Path

import nbclient
import nbformat
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import calls, py
from support.configured import agent_with, call
from support.endpoint import Http

from nooa_nb import (
    Agent,
    AgentConfig,
    ConfigError,
    FakeLLMClient,
    GenerationError,
    Image,
    LongToolOutputMiddleware,
    PredictStrategy,
    ReplayMissError,
    Tool,
    get_llm_client,
    set_default_model,
    set_replay,
    strategy,
)
from nooa_nb.core.events import Reply, Task, ToolCall, ToolResult
from nooa_nb.core.protocols import Request
from nooa_nb.middleware.matching import Asked
from nooa_nb.middleware.replay import active_recorder
from nooa_nb.middleware.replay_file import Call, Entry, ReplayFile, Said
from nooa_nb.models.sample_media import red_square

pytestmark = pytest.mark.both_stacks

FILE = Path("replies.yaml")
SUM = [py("print(table.x.sum())"), py("return_result(3)")]


@pytest.fixture(autouse=True)
def _replay_off():
    yield
    set_replay(None)


class Analyst(Agent):
    def total(self, table: pd.DataFrame) -> int:
        """Add up x."""
        ...

    def read(self, path: str) -> str:
        """Read the file."""
        ...

    @strategy(PredictStrategy())
    async def label(self, text: str | Image) -> str:
        """Label this."""
        ...


def table(middle=0):
    """Too long for its description to show the middle value."""
    return pd.DataFrame({"x": [1, 2, *[0] * 2001, middle, *[0] * 2000]})


def analyst(*replies, **options):
    return Analyst(llm=FakeLLMClient(replies, **options))


def test_replies_are_served_again_and_their_code_runs_again():
    set_replay(FILE.absolute())
    steps = [py("table['seen'] = True\nprint(table.x.sum())"), SUM[1]]
    assert analyst(*steps).total(table()) == 3
    assert str(active_recorder()).startswith("Replay: replies.yaml has 2 replies")
    recorded = FILE.read_text()
    assert "        table['seen'] = True\n        print(table.x.sum())\n" in recorded
    set_replay(FILE)
    assert analyst().total(again := table()) == 3
    assert again.seen.all()
    assert FILE.read_text() == recorded


def test_changed_data_gets_no_stale_answer_and_strict_mode_shows_what_differs():
    with set_replay(FILE):
        analyst(*SUM).total(table())
    with set_replay(FILE, strict=True), pytest.raises(ReplayMissError, match=r"\n-3\n\+10\n"):
        analyst().total(table(7))
    with set_replay(FILE):
        assert analyst(py("return_result(10)")).total(table(7)) == 10


async def test_a_changed_prompt_model_or_setting_is_a_miss(monkeypatch):
    set_replay(FILE)
    await analyst("spam").label("Buy now")
    monkeypatch.setenv("NOOA_NB_REPLAY_STRICT", "1")
    set_replay(FILE)
    for agent, text, shown in (
        (analyst(), "Buy later", '\\+text: "Buy later"'),
        (analyst(model="other"), "Buy now", "recorded with fake, and now asks other"),
        (analyst(temperature=1), "Buy now", "temperature"),
    ):
        with pytest.raises(ReplayMissError, match=shown):
            await agent.label(text)


TIMED = """start = time.perf_counter()
fit()
spent = time.perf_counter() - start
print(f"Fitted {len(rows)} rows in {spent:.2f}s")"""


def key(code, output):
    step = ToolCall("a", "execute_python", {"code": code})
    return Asked(Request("", [Task("Go"), Reply(calls=(step,)), ToolResult("a", "", output)])).key


@pytest.mark.parametrize(
    ("code", "one", "other", "same"),
    [
        ("m", "<Model object at 0x7f3a5c1b2d10>", "<Model object at 0x1045e8f40>", True),
        ("%time f()", "CPU times: user 2 μs\nWall time: 5 μs", "CPU times: user 1 s\nWall time: 1 s", True),
        ("t = time.time()\nprint('took', round(time.time() - t, 2), 's')", "took 0.51 s", "took 1.2 s", True),
        (TIMED, "Fitted 5 rows in 0.51s", "Fitted 5 rows in 12.00s", True),
        (TIMED, "Fitted 5 rows in 0.51s", "Fitted 6 rows in 0.51s", False),
        (TIMED, "duration: 12.5 s\nFitted 5 rows in 0.51s", "duration: 99.0 s\nFitted 5 rows in 0.51s", False),
        (TIMED, "Fitted 5 rows in 1s\nFitted 5 rows in 0.51s", "Fitted 5 rows in 9s\nFitted 5 rows in 0.51s", False),
        (TIMED.replace("print", "spent += lap\nprint"), "Fitted 5 rows in 1s", "Fitted 5 rows in 9s", False),
        ("print('duration:', time.time() - call.start, 's')", "duration: 12.5 s", "duration: 99.0 s", False),
        ("%time print(log)", "duration: 12.5 s\nWall time: 1 s", "duration: 99.0 s\nWall time: 1 s", False),
        ("f()", "\r 0%| | 0/5 [00:00<?, ?it/s]\r 40%|█| 2/5 [00:01<00:01, 2it/s]\r100%|██| 5/5 [00:02<00:00, 2it/s]", "\r 0%| | 0/5 [00:00<?, ?it/s]\r100%|██| 5/5 [00:00<00:00, 9it/s]", True),
        ("f()", "loss 0.3: 100%|██| 5/5 [00:01<00:00, 4.2it/s]", "loss 0.9: 100%|██| 5/5 [00:01<00:00, 4.2it/s]", False),
        ("f()", "100%|██| 5/5 [00:01<00:00, 4.2it/s]", "100%|██| 5/5 [00:03<00:00, 1.5it/s]", True),
        ("f()", "wrote /tmp/tmpab12cd_4/a.csv", "wrote /tmp/tmpzz98xy76/a.csv", True),
        ("s", "0  a\nName: s, dtype: object", "0  a\nName: s, dtype: str", True),
        ("f()", "the lap took 51 s", "the lap took 62 s", False),
        ("f()", "fault at 0xdeadbeef, halted", "fault at 0x00000000, halted", False),
        ("m", "Tree(seed=RandomState(MT19937) at 0x7F3A5C1B)", "Tree(seed=RandomState(MT19937) at 0x1045E8F4)", True),
        ("%timeit f()", "5 ns ± 1 ns per loop (mean ± std. dev. of 7 runs)", "9 ns ± 2 ns per loop (mean ± std. dev. of 7 runs)", True),
        ("print(log)", "Wall time: 1 s", "Wall time: 9 h", False),
        ("print((datetime.now() - last).days)", "elapsed: 5 days", "elapsed: 90 days", False),
        ("f()", "colour 0xdeadbeef", "colour 0xcafebabe", False),
        ("f()", "wrote /tmp/tmpab12cd_4/a.csv", "wrote /tmp/tmpab12cd_4/b.csv", False),
        ("print(time.time(), n)", "took 1 s for 5 rows", "took 1 s for 6 rows", False),
        ("f()", "2031-05-09 12:00:00", "2031-05-09 12:00:01", False),
    ],
)  # fmt: skip
def test_only_what_varies_by_run_is_ignored(code, one, other, same):
    assert (key(code, one) == key(code, other)) == same


def test_a_timing_in_an_argument_is_data():
    tasks = [Task("Slow?", f"log: str = 'fit; total time={time}'") for time in ("1.0s", "99.0min")]
    assert len({Asked(Request("", [task])).key for task in tasks}) == 2


def test_a_reply_that_names_a_temporary_path_gets_the_present_one():
    set_replay(FILE)
    for text in ("first", "second"):
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "a.txt")).write_text(text)
            replies = [py(f"return_result(Path({str(path)!r}).read_text())")]
            assert analyst(*replies if text == "first" else ()).read(str(path)) == text


async def test_failures_and_secrets_are_never_stored(endpoint, monkeypatch):
    set_replay(FILE)
    with pytest.raises(GenerationError):
        analyst(py("print(1)")).total(table())
    assert not FILE.exists()
    agent = Analyst(llm=get_llm_client("m", api_base=endpoint.url, api_key="test-key-0000"))
    endpoint.script(Http(500, headers={"Retry-After": 0}), "It is test-key-0000")
    await agent.label("My key is test-key-0000")
    assert "test-key-0000" not in FILE.read_text()
    assert FILE.read_text().count("[secret]") == 2


async def test_equal_requests_in_flight_get_the_reply_that_replay_will_give(endpoint):
    set_replay(FILE)
    endpoint.script("a", "b", "c")
    agent = Analyst(llm=get_llm_client("m", api_base=endpoint.url))
    recorded = await asyncio.gather(*(agent.label("same") for _ in range(3)))
    set_replay(FILE, strict=True)
    assert recorded == [await agent.label("same")] * 3


async def test_a_recording_needs_neither_its_alias_nor_its_default_model(endpoint):
    (config := Path("llm_config.yaml")).write_text(
        f"models: {{fast: {{model_name: m, api_base: '{endpoint.url}', media_inputs: [image]}}}}"
    )
    set_replay(FILE)
    set_default_model("fast")
    endpoint.script("red")
    assert await Analyst().label(red_square()) == "red"
    config.unlink()
    set_default_model(None)
    set_replay(FILE, strict=True)
    assert await Analyst().label(red_square()) == "red"
    assert await Analyst(llm="fast").label(red_square()) == "red"
    with pytest.raises(ReplayMissError):
        await Analyst(llm="local").label("red")


def test_a_configured_agent_replays_and_its_tools_run_again():
    added = []
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    tool = Tool("add", "Add a number.", schema, lambda n: added.append(n) or "added")

    def run(*replies):
        config = AgentConfig(name="adder", tools=[tool])
        return Agent(config=config, llm=FakeLLMClient(replies)).run("Add 2.")

    set_replay(FILE)
    assert run(calls(("add", '{"n": 2}')), "Done.") == "Done."
    set_replay(FILE, strict=True)
    assert (run(), added) == ("Done.", [2, 2])


def test_an_output_that_went_to_a_file_replays_too():
    keys = {"tools": [Tool("big", "", {}, lambda: "x" * 20_000)]}
    keys["middlewares"] = [LongToolOutputMiddleware()]
    with set_replay(FILE):
        agent_with(call("big"), "Done.", **keys).run("Go.")
    with set_replay(FILE, strict=True):
        assert agent_with(**keys).run("Go.") == "Done."


def test_a_miss_inside_a_tool_ends_the_run():
    texts = ["spam", "ham"]

    async def judge() -> str:
        return await analyst("No.").label(texts.pop())

    with set_replay(FILE):
        agent_with(call("judge"), "Done.", tools=[judge]).run("Go.")
    with set_replay(FILE, strict=True), pytest.raises(ReplayMissError, match=r"of Analyst\.label"):
        agent_with(tools=[judge]).run("Go.")


def test_lock_files_do_not_pile_up(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    for number in range(100):
        set_replay(f"{number}.yaml")
    assert 0 < len(list(Path("state/nooa_nb").iterdir())) <= 16


async def test_a_batch_replays_too():
    set_replay(FILE)
    echo = [lambda body: body["messages"][-1]["content"][-2]] * 2
    assert list(await analyst(*echo).label.map(["a", "b"])) == ["a", "b"]
    set_replay(FILE, strict=True)
    assert list(await analyst().label.map(["b", "a"])) == ["b", "a"]
    with pytest.raises(ReplayMissError):
        await analyst().label.map(["a", "c"])


@pytest.mark.parametrize(
    ("damage", "line"),
    [
        (lambda text: text[:-20], r"line \d\d: this entry is cut off"),
        (lambda text: text.replace("model: fake", "model: [fake", 1), "line [56]"),
        (lambda text: text.replace("reply:", "answer:", 1), "line 3: reply"),
        (lambda text: text.replace("---\n", "<<<<<<< HEAD\n---\n", 1), "line [34]"),
        (lambda text: text.replace("replay: 1", "replay: 2"), "line 1: format version 2"),
        (lambda text: "x,y\n1,2\n", "line 1: this is no replay file"),
    ],
)
def test_a_damaged_file_names_its_line_and_is_never_written_to(damage, line):
    set_replay(FILE)
    analyst(*SUM).total(table())
    FILE.write_text(damaged := damage(FILE.read_text()))
    for use in (lambda: analyst(py("return_result('')")).read("a"), lambda: set_replay(FILE)):
        with pytest.raises(ConfigError, match=f"replies.yaml, {line}"):
            use()
    assert FILE.read_text() == damaged


def test_a_path_that_cannot_be_written_is_refused_before_a_request():
    Path("notes").touch()
    set_replay("notes/replies.yaml")
    with pytest.raises(ConfigError, match="Cannot record"):
        analyst().total(table())


def test_a_file_as_windows_saves_it_still_serves_and_grows():
    set_replay(FILE)
    analyst(*SUM).total(table())
    FILE.write_bytes(b"\xef\xbb\xbf# ours\r\n" + FILE.read_bytes().replace(b"\n", b"\r\n").rstrip())
    set_replay(FILE)
    analyst(py("return_result('x')")).read("a")
    set_replay(FILE, strict=True)
    assert (analyst().total(table()), analyst().read("a")) == (3, "x")


TEXT = st.lists(st.text() | st.sampled_from(["\n", "...", "---", " ", "\t", "#", "1e3", "="])).map(
    "".join
)


@settings(max_examples=100)
@given(TEXT)
def test_any_text_comes_back_from_the_file_as_it_was(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("replay") / FILE
    said = Said(text=text, calls=[Call(id="1", name="f", arguments={"code": text, text: [text]})])
    entry = Entry(key="k", model="m", request=text, reply=said)
    ReplayFile(path, read_only=False).append([entry])
    (again := ReplayFile(path, read_only=True)).refresh()
    assert again.entries == {"k": [entry]}


RECORDS = """
import sys
from nooa_nb import FakeLLMClient, PredictStrategy, set_replay, strategy
@strategy(PredictStrategy(), llm=FakeLLMClient(["x" * 9000] * 40))
def echo(text: str) -> str: ...
set_replay("replies.yaml")
print(flush=True); input()
for n in range(40): echo(f"{sys.argv[1]} {n}")
"""


def test_two_processes_recording_to_one_file_lose_nothing():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with (
        subprocess.Popen([sys.executable, "-c", RECORDS, "a"], **pipes) as one,
        subprocess.Popen([sys.executable, "-c", RECORDS, "b"], **pipes) as other,
    ):
        for process in (one, other):
            process.stdout.readline()
        for process in (one, other):
            process.stdin.write(b"\n")
    assert (one.returncode, other.returncode) == (0, 0)
    (file := ReplayFile(FILE, read_only=True)).refresh()
    assert len(file.entries) == 80


def test_a_recorded_notebook_runs_again_with_no_model_and_no_key(endpoint, monkeypatch):
    def values():
        cells = (
            "%load_ext nooa_nb\n%agent replay replies.yaml",
            "import pandas as pd\nsales = pd.DataFrame({'region': ['N', 'S'], 'revenue': [1, 2]})",
            "%%agent -> total: int\nAdd up the revenue.",
            "%%agent -> said\nWas that much?",
            "print(total, said, sales.shape)",
        )
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
        nbclient.execute(notebook)
        return notebook.cells[-1].outputs[0].text, str(notebook.cells[2].outputs)

    step = "sales['o'] = 1\nprint(object())\n%time sales.revenue.sum()"
    endpoint.script(py(step), py("return_result(sales.revenue.sum())"), "No.")
    with monkeypatch.context() as patch:
        for name, value in {
            "MODEL": "m",
            "BASE_URL": endpoint.url,
            "API_KEY": "test-key-0000",
        }.items():
            patch.setenv(f"LLM_{name}", value)
        assert values()[0] == "3 No. (2, 3)\n"
    monkeypatch.setenv("NOOA_NB_REPLAY_STRICT", "1")
    printed, shown = values()
    assert printed == "3 No. (2, 3)\n"
    assert "2 replayed · $0.00" in shown
    assert len(endpoint.requests) == 3

import asyncio
import base64
import gc
import json
import subprocess
import sys
import threading
import urllib.error
import urllib.request
import weakref
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import py

from nooa_nb import Agent, ConfigError, FakeLLMClient, no_trace, set_session, trace
from nooa_nb.cli.view import Viewer
from nooa_nb.core import spans
from nooa_nb.core.events import Feedback
from nooa_nb.core.secrets import remember_secret
from nooa_nb.core.spans import Span, store
from nooa_nb.traces.embedded import MAX_PACKED, pack
from nooa_nb.traces.files import write_trace
from nooa_nb.traces.live import LiveIndex
from nooa_nb.traces.records import merge_spans, record, spans_of
from nooa_nb.traces.stored import StoredIndex


@pytest.fixture(autouse=True)
def _empty_store():
    store.clear()
    yield
    set_session(None)


class Clerk(Agent):
    def fine(self, days):
        return days * 2

    @no_trace
    def quiet(self):
        return 1

    async def ask(self, note: object) -> str:
        """Answer the note."""
        ...

    async def both(self):
        return await asyncio.gather(self.ask("left"), self.ask("right"))

    def pooled(self, pool):
        thread = threading.Thread(target=self.fine, args=[1])
        thread.start()
        thread.join()
        return list(pool.map(self.fine, [1, 2]))


def clerk(*replies):
    return Clerk(llm=FakeLLMClient(replies))


def everything():
    return [record(span) for span in store.spans()]


def outline(index, **state):
    return ["  " * row["depth"] + row["name"] for row in index.view(state)["panes"][0]["rows"]]


@pytest.fixture(params=["live", "file"])
def index_of(request):
    def make():
        write_trace("t.jsonl", everything())
        return LiveIndex("") if request.param == "live" else StoredIndex("t.jsonl")

    return make


async def test_spans_nest_under_gather_and_sub_agents(index_of):
    await clerk("L", "R").both()
    assert outline(index_of()) == [
        "Clerk.both",
        "  Clerk.ask",
        "    fake",
        "  Clerk.ask",
        "    fake",
    ]

    await clerk(py("self.fine(2); self.quiet()\nawait Clerk().ask('in')"), "inner", "outer").ask(
        "out"
    )
    assert outline(index_of()) == [
        "Clerk.ask",
        "  fake",
        "  execute_python",
        "    Clerk.fine",
        "    Clerk.ask",
        "      fake",
        "  fake",
    ]


def test_threads_get_their_parent_and_a_pool_does_not_keep_it():
    agent = clerk()
    with ThreadPoolExecutor(1) as pool:
        assert agent.pooled(pool) == [2, 4]
        assert outline(LiveIndex("")) == ["Clerk.pooled", *["  Clerk.fine"] * 3]
        pool.submit(agent.fine, 1).result()
    assert outline(LiveIndex("")) == ["Clerk.fine"]


def test_the_store_is_bounded_by_number_and_by_size(monkeypatch):
    monkeypatch.setattr(spans, "MAX_SPANS", 10)
    monkeypatch.setattr(spans, "MAX_CHARACTERS", 3_500)
    with Span("method", "for days"):
        for number in range(50):
            with Span("method", str(number)):
                pass
        assert outline(LiveIndex("")) == ["for days", *(f"  {n}" for n in range(40, 50))]
    for _ in range(9):
        with Span("run", "big") as span:
            span.events.append(Feedback("x" * 1_000))
    assert len(store.spans()) == 3
    with Span("run", "huge") as span:
        span.events.append(Feedback("x" * 9_000))
    assert [span.name for span in store.spans()] == ["big", "huge"]


async def test_a_trace_keeps_no_agent_or_argument_alive():
    class Big: ...

    agent, argument = clerk(py("print(note)"), "ok"), Big()
    await agent.ask(argument)
    references = weakref.ref(agent), weakref.ref(argument)
    del agent, argument
    await asyncio.sleep(0)  # the loop drops the step's cancelled timer
    gc.collect()
    assert [reference() for reference in references] == [None, None]
    assert len(store.spans()) == 4


async def test_a_request_shows_exactly_what_was_sent(index_of):
    agent = Clerk(
        llm=FakeLLMClient([py("print(6 * 7)"), "42"], tool_call_mode="text", temperature=0.5)
    )
    await agent.ask("?")
    index = index_of()
    last = index.view({})["panes"][0]["rows"][-1]["id"]
    assert (
        index.view({"panes": [{"span": last}]})["details"][0]["request"] == agent.llm.requests[-1]
    )


async def test_search_errors_and_two_runs(index_of):
    await clerk(py("print('Größe \"big\"')"), py("1 / 0"), "gave up").ask("first")
    set_session("nightly")
    await clerk("fine").ask("second")
    index = index_of()

    def found(**state):
        return [run["spans"] for run in index.view(state)["runs"]]

    assert found() == [2, 6]
    assert found(query='GRÖßE "BIG"') == found(errors=True) == [6]
    assert found(query="nightly") == [2]
    assert found(query="call_id") == found(query="events") == found(query="call0") == []
    assert outline(index, errors=True) == ["Clerk.ask", "  execute_python"]
    assert "ZeroDivisionError" in index.view({"errors": True})["details"][0]["error"]
    new, old = (run["id"] for run in index.view({})["runs"])
    panes = index.view({"panes": [{"run": old, "limit": 3}, {"run": new}]})["panes"]
    assert [(len(pane["rows"]), pane["more"]) for pane in panes] == [(3, True), (2, False)]
    assert outline(index, panes=[{"run": old, "closed": [panes[0]["span"]]}]) == ["Clerk.ask"]


@pytest.mark.both_stacks
@pytest.mark.filterwarnings("ignore:Deprecated in traitlets 4.1")  # inside ipywidgets 7
async def test_trace_takes_an_agent_an_id_or_a_path():
    first, second = clerk("a", "b"), clerk("c")
    await first.ask(1), await first.ask(2), await second.ask(3)
    assert [trace(source).view["total"] for source in (None, first, second)] == [3, 2, 1]
    browser = trace(store.spans()[0].trace_id)
    assert browser.view["total"] == 1
    browser.state = {"query": "nowhere"}
    assert browser.view["runs"] == []
    with pytest.raises(ConfigError, match=r"There is no .*missing"):
        trace("missing")
    with pytest.raises(ConfigError, match="takes an agent"):
        trace(Clerk)


async def test_secrets_learned_later_and_odd_values_leave_valid_json():
    await clerk(py("print('late-secret-0042', '\\ud83d')"), "ok").ask(float("nan"))
    remember_secret("late-secret-0042")
    write_trace("t.jsonl", everything())
    text = Path("t.jsonl").read_text()
    assert "late-secret" not in text
    assert all(json.loads(line, parse_constant=pytest.fail) for line in text.splitlines())


async def test_spans_merge_once_under_the_open_span():
    await clerk("far").ask("away")
    records = json.loads(json.dumps(spans_of(store.spans()[0].trace_id)))
    store.clear()
    with Span("method", "cluster"):
        merge_spans(records)
        merge_spans(records)
    assert len(store.spans()) == 3
    assert outline(LiveIndex(""), query="far") == ["cluster", "  Clerk.ask", "    fake"]


def test_a_file_cut_anywhere_opens_up_to_its_last_whole_span():
    asyncio.run(clerk(py("print('é')"), "done").ask("x"))
    write_trace("whole.jsonl", everything())
    whole = Path("whole.jsonl").read_bytes()

    @given(st.integers(0, len(whole)))
    def check(size):
        Path("cut.jsonl").write_bytes(whole[:size])
        index = StoredIndex("cut.jsonl")
        kept = [
            line for line in whole.splitlines() if line in whole[:size] and b'"trace_id"' in line
        ]
        found = [span for each in index.traces.values() for span in each.spans.values()]
        assert len(found) == len(kept)
        assert not index.notes
        assert not any("error" in index.detail(span) for span in found)
        with open("cut.jsonl", "ab") as file:
            file.write(whole[size:])
        assert index.view({})["runs"][0]["spans"] == 4

    check()


async def test_a_file_written_over_with_a_longer_one_is_read_anew():
    await clerk("short").ask("x")
    write_trace("t.jsonl", everything())
    index = StoredIndex("t.jsonl")
    store.clear()
    await clerk(py("1"), "long").ask("y")
    write_trace("t.jsonl", everything())
    view = index.view({})
    assert ([run["spans"] for run in view["runs"]], view["notes"]) == ([4], [])


def test_a_killed_process_leaves_its_run_so_far():
    program = """
import os, signal
from nooa_nb import Agent, FakeLLMClient, enable_tracing, exporters, flush_traces
def die(body):
    flush_traces()
    os.kill(os.getpid(), signal.SIGKILL)
class Clerk(Agent, llm=FakeLLMClient(["```python\\nprint('got here')\\n```", die])):
    def ask(self) -> str:
        ...
enable_tracing([exporters.jsonl("traces")])
Clerk().ask()"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -9
    view = StoredIndex("traces").view({"query": "got here"})
    assert (view["runs"][0]["end"], view["runs"][0]["spans"]) == (None, 4)


@pytest.mark.parametrize(
    "saved",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n\r\n"),
        lambda data: data.rstrip(),
        lambda data: "\n".join(
            json.dumps(json.loads(x), sort_keys=True) for x in data.splitlines()
        ).encode(),
    ],
)
async def test_a_file_saved_by_another_program_reads_the_same(saved):
    await clerk("done").ask("x")
    write_trace("t.jsonl", everything())
    state = {"panes": [{"span": store.spans()[0].id}]}
    clean = StoredIndex("t.jsonl").view(state)
    Path("t.jsonl").write_bytes(saved(Path("t.jsonl").read_bytes()))
    assert StoredIndex("t.jsonl").view(state) == clean


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.jsonl", "id,name\n1,x\n", "2 lines that held no span"),
        ("a.jsonl", '{"v": 2, "trace_id": "1"}\n', "newer nooa_nb"),
        ("a.ipynb", '{"cells": [', "not a whole notebook"),
        ("a.jsonl", '{"v": 1}\r{"v": 1}\r', "lines that end in LF"),
        ("a.ipynb", "[]", "not a whole notebook"),
    ],
)
def test_a_file_that_is_no_trace_says_so(name, content, said):
    Path(name).write_text(content)
    with pytest.raises(ConfigError, match=said):
        StoredIndex(name)


def test_the_page_needs_its_token(tmp_path):
    with Viewer(StoredIndex(tmp_path)) as viewer:
        threading.Thread(target=viewer.serve_forever, args=[0.01]).start()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def status(url, data=None):
            try:
                with opener.open(url, data) as response:
                    return response.status
            except urllib.error.HTTPError as error:
                with error:
                    return error.code

        try:
            view, question = viewer.url.replace("/?", "/view?"), b'{"state": {}}'
            assert viewer.server_address[0] == "127.0.0.1"
            assert [status(viewer.url), status(view, question), status(view, b"[")] == [
                200,
                200,
                400,
            ]
            assert status(viewer.url[:-1]) == status(view.partition("?")[0], question) == 403
        finally:
            viewer.shutdown()


@pytest.mark.both_stacks
def test_a_ten_step_cell_is_small_and_browsable_when_saved(kernel, endpoint):
    steps = [py(f"rows_{n} = [n * {n} for n in range(60)]\nprint(rows_{n})") for n in range(9)]
    endpoint.script(*steps, "All done.", "Hello")
    outputs = kernel.run("%%agent\nCount.").outputs
    assert len(json.dumps(outputs)) < 30_000
    outputs += kernel.run(
        "from nooa_nb import Agent\nclass A(Agent):\n    def hi(self) -> str: ...\n_ = A().hi()"
    ).outputs
    saved = [nbformat.v4.new_output("display_data", data) for data in outputs]
    nbformat.write(
        nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(outputs=saved)]), "n.ipynb"
    )

    view = StoredIndex("n.ipynb").view({})
    assert [(run["name"], run["spans"]) for run in view["runs"]] == [("A.hi", 2), ("%%agent", 20)]
    last = StoredIndex("n.ipynb").view({"query": "all done"})["panes"][0]["rows"][-1]["id"]
    sent = StoredIndex("n.ipynb").view({"panes": [{"run": view["runs"][1]["id"], "span": last}]})
    assert sent["details"][0]["request"]["messages"] == endpoint.requests[9]["messages"]
    assert (
        "application/vnd.jupyter.widget-view+json" in kernel.run("%agent trace n.ipynb").outputs[0]
    )


async def test_a_cell_keeps_nothing_of_earlier_cells():
    agent = clerk("Salaries are 900.", py("1"), "Hello.")
    await agent.ask("private")
    await agent.ask("public")
    assert "Salaries" in str(agent.llm.requests[-1])
    packed = pack(spans_of(store.spans()[-1].trace_id))
    kept = zlib.decompress(base64.b64decode(packed["lines"]))
    assert b"public" in kept
    assert b"Salaries" not in kept
    assert b"private" not in kept


async def test_a_cell_keeps_nothing_of_an_earlier_task_that_got_no_reply():
    agent = clerk(RuntimeError("down"), "Hello.")
    with pytest.raises(Exception, match="down"):
        await agent.ask("private")
    await agent.ask("public")
    assert "private" in agent.llm.requests[-1]["messages"][-1]["content"]
    packed = pack(spans_of(store.spans()[-1].trace_id))
    kept = zlib.decompress(base64.b64decode(packed["lines"]))
    assert b"public" in kept.partition(b'"role":"user"')[2]
    assert b"private" not in kept


async def test_search_does_not_read_a_line_break_as_a_letter(index_of):
    await clerk("one\nand C:\\temp").ask("x")
    view = index_of().view
    queries = ("NaN", "and c:\\t", "temp", "one\nand")
    assert [len(view({"query": query})["runs"]) for query in queries] == [0, 1, 1, 1]


async def test_what_a_cell_keeps_has_a_fixed_size():
    noisy = [
        py(f"import random\nprint(random.Random({n}).randbytes(3000).hex())") for n in range(19)
    ]
    await clerk(*noisy, "done").ask("x")
    assert len(pack(everything())["lines"]) <= MAX_PACKED


async def test_stop_keeps_what_a_step_had_printed():
    started = asyncio.Event()
    agent = clerk(py("print('so far'); note.set(); await asyncio.sleep(60)"), "ok")
    running = asyncio.ensure_future(agent.ask(started))
    await started.wait()
    running.cancel()
    await asyncio.wait([running])
    await agent.ask("go on")
    [result] = [m["content"] for m in agent.llm.requests[-1]["messages"] if m["role"] == "tool"]
    assert result.startswith("so far\n")

import asyncio
import datetime
import functools
import json
import sqlite3
import sys
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import last_message, py
from support.configured import agent_with, call, results, told

from nooa_nb import (
    Agent,
    ConfigError,
    FakeLLMClient,
    HookResult,
    Reply,
    SkillRegistry,
    TextSkill,
    Tool,
    ToolCall,
    doc,
)
from nooa_nb.core.protocols import ToolSpec
from nooa_nb.models.xml_actions import XmlActions


def add(a: int, b: int = 1) -> int:
    """Sum two numbers."""
    return a + b


def test_a_typed_function_is_a_tool_and_wrong_calls_go_back_to_the_model():
    def weekday(day: datetime.date) -> str:
        return day.strftime("%A")

    schema = {"properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}}
    listed = Tool("listed", "", schema, lambda a, b=5: {"content": [a, b], "returnDisplay": "x"})
    said = told(
        [add, weekday, listed],
        call("add", a=2, b=3),
        call("weekday", day="2031-05-09"),
        call("listed", a=1.0, b=None),
        call("add", a="x"),
        call("listed", a="x"),
        call("nothing"),
    )
    assert said[:3] == ["5", "Friday", "[1, 5]"]
    assert "a: Input should be a valid integer" in said[3]
    assert "a: 'x' is not of type 'integer'" in said[4]
    assert "no tool named nothing" in said[5]


@pytest.mark.parametrize("serial", [False, True])
def test_a_tool_that_raises_exits_hangs_or_floods_ends_as_a_message(serial):
    release = threading.Event()

    async def hang_async():
        await asyncio.Event().wait()

    tools = {
        "raises": lambda: 1 / 0,
        "exits": lambda: sys.exit(2),
        "floods": lambda: "start" + "x" * 100_000_000 + "end",
        "hangs": lambda: release.wait(),
        "hangs_async": hang_async,
    }
    made = [
        Tool(name, "", {}, body, disable_parallel=serial, timeout=0.2 if "hang" in name else 60)
        for name, body in tools.items()
    ]
    raised, exited, flooded, *hung = told(made, *map(call, tools))
    release.set()
    assert json.loads(raised).keys() == {"error", "error_type", "traceback", "tool_name"}
    assert "ZeroDivisionError" in raised
    assert "SystemExit" in exited
    assert (flooded[:5], flooded[-3:], len(flooded) < 51_000) == ("start", "end", True)
    assert all("no result in 0.2 s" in text for text in hung)


def test_the_calls_of_one_reply_run_together_and_a_serial_tool_on_the_callers_thread():
    barrier, connection = threading.Barrier(10, timeout=30), sqlite3.connect(":memory:")
    query = Tool(
        "q", "", {}, lambda: connection.execute("select 7").fetchone(), disable_parallel=True
    )
    said = told(
        [Tool("wait", "", {}, barrier.wait), query], [call("wait") for _ in range(10)], call("q")
    )
    connection.close()
    assert sorted(said) == [*"0123456789", "[7]"]


def test_state_is_injected_and_tools_can_be_added_or_found():
    def first(agent_state, global_storage, ctx):
        global_storage.set("seen", agent_state.get_context_value("user"))
        ctx.tools.add(tool=add)
        return agent_state.get_global_value("seen")

    hidden = Tool(
        "forecast", "Tomorrow.", {}, lambda: "rain", defer_loading=True, search_hint="weather"
    )
    replies = (
        call("first"),
        call("ToolSearch", query="weather"),
        [call("add", a=1), call("forecast")],
    )
    agent = agent_with(*replies, "ok", tools=[first, hidden])
    agent.run("Go", context={"user": "u1"})
    offered = [[tool["function"]["name"] for tool in r["tools"]] for r in agent.llm.requests]
    assert offered[0] == ["first", "ToolSearch"]
    assert offered[2] == ["first", "ToolSearch", "add", "forecast"]
    assert {"u1", "2", "rain"} < set(results(agent.llm.requests))


async def test_parallel_runs_keep_their_own_context_and_what_a_tool_sets_lasts():
    barrier = asyncio.Barrier(2)

    async def who(agent_state):
        await barrier.wait()
        agent_state.set_context_value("seen", True)
        return agent_state.get_context_value("user")

    keys = {"tools": [who], "stop_tools": ["who"], "system_prompt": "{{ seen }}{{ user }}"}
    agent = agent_with(call("who"), call("who"), "ok", **keys)
    runs = [agent.run_async("Who?", {"user": user}) for user in (1, 2)]
    assert await asyncio.gather(*runs) == ["1", "2"]
    await agent.run_async("And now?")
    assert agent.llm.requests[-1]["messages"][0]["content"] == "True"


def test_stop_tools_questions_and_the_limit_end_a_run_and_history_lasts():
    agent = agent_with(
        call("report", ok=False),
        call("report", ok=True),
        call("complete_task", result="All done."),
        call("ask_user", questions=[{"question": "Which?", "options": [{"label": "A"}, "B"]}]),
        *(call("add", a=1) for _ in range(3)),
        tools=[Tool("report", "", {}, lambda ok: {"n": 1 / ok}), "complete_task", "ask_user", add],
        stop_tools=["report", "complete_task"],
        max_iterations=3,
    )
    assert [agent.run(f"Task {n}") for n in range(4)] == [
        '{"n": 1.0}',
        "All done.",
        "Which?\n- A\n- B",
        "[Note: Maximum iteration limit reached]",
    ]
    assert agent.llm.requests[-1]["messages"][0]["content"] == "Task 0"


async def test_handlers_get_each_event_in_order_and_cannot_break_the_run(caplog):
    seen, awaited = [], []

    async def slowly(event):
        await asyncio.sleep(0)
        awaited.append(event)

    agent = agent_with(call("add", a=1), "Two.", "Again.", tools=[add])
    assert (
        await agent.run_async(message="Go", event_handlers=[seen.append, slowly, json.loads])
        == "Two."
    )
    kinds = "Task CallDelta Reply ToolCall ToolResult TextDelta Reply Answer"
    assert [type(event).__name__ for event in seen] == kinds.split()
    assert awaited == seen
    assert "An event handler failed" in caplog.text
    assert agent.run("Blocking, in a running loop") == "Again."


def test_a_sub_agent_inherits_the_model_and_is_resumed_by_its_id(endpoint):
    def resume(body):
        sub_id = body["messages"][-1]["content"].split()[-1].rstrip("]")
        return call("Agent", sub_agent_name="helper", message="And?", sub_agent_id=sub_id)

    helper = agent_with(name="helper", system_prompt="You help.").config
    first = call("Agent", sub_agent_name="helper", message="Look.")
    agent = agent_with(first, "Found.", resume, "More.", "Done.", sub_agents={"helper": helper})
    assert agent.run("Go") == "Done."
    resumed = [message["content"] for message in agent.llm.requests[3]["messages"]]
    assert resumed == ["You help.", "Look.", "Found.", "And?"]
    assert last_message(agent.llm.requests).startswith("More.")


@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        ("echo hi 2>&1", "ran"),
        ("echo a && echo b", "ran"),
        ("echo a; touch x", "asked"),
        ("echo $(touch x)", "asked"),
        ("echo a > x", "asked"),
        ("echoes", "asked"),
        ("echo a | xargs /bin/rm x", "denied"),
        ("bash -c 'rm x'", "denied"),
    ],
)
def test_permissions_on_commands(command, outcome):
    asked, rules = [], {"allow": ["echo"], "deny": ["rm"]}
    tool = Tool("sh", "", {}, lambda command: "ran", permissions=rules)
    (said,) = told([tool], call("sh", command=command), approve=asked.append)
    assert ("asked" if asked else "denied" if "denies" in said else said) == outcome
    assert (said == "ran") == (outcome == "ran")


def test_permissions_on_paths_hold_for_links_and_searches_and_nobody_means_no():
    Path("private.txt").write_text("needle")
    Path("link").symlink_to("private.txt")
    rules = {"allow": ["**"], "deny": ["private.*"]}
    tools = [{"name": name, "permissions": rules} for name in ("read_file", "search_file_content")]
    tools.append({"name": "write_file", "permissions": {"allow": ["out/"]}})
    linked, searched, allowed, unmatched = told(
        tools,
        call("read_file", file_path="link"),
        call("search_file_content", pattern="needle"),
        call("write_file", file_path="out/a", content="1"),
        call("write_file", file_path="out/../b", content="1"),
    )
    assert ("denies" in linked, searched) == (True, "No line matches.")
    assert ("Wrote" in allowed, "nobody" in unmatched, Path("b").exists()) == (True, True, False)


XML = "<tool_use><tool_name>add</tool_name><parameter><a> 2 </a><b>3</b></parameter></tool_use>"


def test_xml_runs_in_xml_mode_or_without_native_tools_and_otherwise_never():
    assert agent_with(XML, tools=[add]).run("Go") == XML
    both = f"<use_parallel_tool_calls>{XML.replace('tool_use', 'parallel_tool') * 2}</use_parallel_tool_calls>"
    chosen = agent_with(both, XML[:-12], "ok", tools=[add], tool_call_mode="xml")
    assert chosen.run("Go") == "ok"
    assert last_message(chosen.llm.requests[:2]).count("<result>5</result>") == 2
    assert "not complete" in last_message(chosen.llm.requests)
    llm = FakeLLMClient([XML, "ok"], tool_call_mode="text")
    Agent(config=agent_with(tools=[add]).config, llm=llm).run("Go")
    assert "tools" not in llm.requests[0]
    assert "<result>5</result>" in last_message(llm.requests)


SPEC = ToolSpec("t", "", {"properties": {"text": {"type": "string"}, "items": {"type": "array"}}})
PIECES = st.sampled_from(["<text>", "</text>", "</parameter>", "</tool_use>", "&amp;", "&", "]]>", "<![CDATA[", " ", "\n", "a"])  # fmt: skip
TEXTS = st.lists(PIECES).map("".join) | st.text()


@given(TEXTS, st.lists(TEXTS, max_size=2))
def test_a_call_written_as_xml_is_read_back_unchanged(text, items):
    written = XmlActions().write_call(ToolCall("1", "t", {"text": text, "items": items}))
    (read,) = XmlActions().parse(Reply(written), [SPEC]).calls
    assert read.arguments == {"text": text, "items": items}


@pytest.mark.parametrize(
    "raw", ["if a < b && c:", "<p>a &amp; b</p>", "<text>in</text><b>x</b>", "007"]
)
def test_raw_xml_values_arrive_as_written(raw):
    written = (
        f"<tool_use><tool_name>t</tool_name><parameter><text>{raw}</text></parameter></tool_use>"
    )
    assert XmlActions().parse(Reply(written), [SPEC]).calls[0].arguments == {"text": raw}


@pytest.fixture
def skill(tmp_path_factory):
    folder = tmp_path_factory.mktemp("skill")
    text = "\ufeff---\r\nname: tidy\r\ndescription: Tidies tables.\r\nlicense: x\r\n---\r\nDrop blanks.\r\n"
    (folder / "SKILL.md").write_bytes(text.encode())
    (folder / "go.py").write_text("import sys; print(sys.argv[1])")
    return folder


def test_a_skill_is_loaded_only_when_asked_for(skill):
    deep = Tool("deep", "Long manual.", {}, str, as_skill=True, skill_description="Short.")
    loads = [call("LoadSkill", skill_name=name) for name in ("tidy", "deep")]
    script = {"file_path": str(skill / "go.py")}
    files = call("read_file", **script), call("write_file", **script, content="")
    agent = agent_with(
        *loads, *files, "ok", skills=[skill], tools=[deep, "read_file", "write_file"]
    )
    agent.run("Go")
    first = json.dumps(agent.llm.requests[0])
    assert [text in first for text in ("Tidies", "Short.", "blanks", "manual")] == [1, 1, 0, 0]
    body, manual, read, written = results(agent.llm.requests)
    assert (body, manual, read[:10]) == ("Drop blanks.", "Long manual.", "import sys")
    assert "outside the working folder" in written


def test_a_class_agent_calls_tools_and_active_skills_as_functions(skill):
    class Clerk(Agent):
        def work(self) -> list: ...

    code = "return_result([self.sum_up(1, b=2), self.tidy.load(), str(await self.tidy.run_script('go.py', 'a b'))])"
    llm = FakeLLMClient([py("return_result([])"), py(code)])
    clerk = Clerk(llm=llm, tools=[Tool.from_function(add, name="sum-up")])
    registry = SkillRegistry(clerk)
    registry.register("data.tidy", TextSkill(path=skill))
    clerk.work()
    registry.activate(["data.*"])
    assert clerk.work() == [3, "Drop blanks.", "a b"]
    before, after = (request["messages"][0]["content"] for request in llm.requests)
    assert "def sum_up(a: int, b: int = 1)  # Sum two numbers." in before
    assert ("Tidies" in before, "Tidies" in after, "blanks" in after) == (False, True, False)


def test_what_a_tool_prints_reaches_the_code_that_called_it():
    class Clerk(Agent):
        def work(self) -> str: ...

    llm = FakeLLMClient([py("self.loud()"), "ok"])
    Clerk(llm=llm, tools=[Tool("loud", "", {}, lambda: print("from the tool"))]).work()
    assert last_message(llm.requests) == "from the tool"


def test_a_users_own_run_wins_and_the_agents_own_members_stay_hidden():
    class Runs:
        def run(self) -> int:
            return 7

    class Mixed(Agent, Runs):
        pass

    assert Mixed().run() == 7
    assert doc(Mixed()).splitlines()[1:] == ["    def run() -> int"]
    assert doc(agent_with()).endswith('"""\n')


@pytest.mark.parametrize("decorator", [functools.cache, classmethod, property])
def test_an_empty_body_under_a_decorator_is_refused(decorator):
    with pytest.raises(ConfigError, match="under a decorator"):

        class Wrong(Agent):
            @decorator
            def guess(self) -> int: ...


@pytest.mark.parametrize(
    ("error", "failed"),
    [(0.12, False), ([0.1, 0.2], False), ({"rmse": 1}, False), ("", False), (None, False)]
    + [(error, True) for error in ("no data", True, ["no data"], {"message": "no data"})],
)
def test_an_error_of_numbers_is_no_failure(error, failed):
    def fit():
        return {"error": error}

    answer = agent_with(call("fit"), "went on", tools=[fit], stop_tools=["fit"]).run("Fit.")
    assert answer == ("went on" if failed else json.dumps({"error": error}))


def test_a_result_with_dates_or_pairs_as_keys_arrives_whole():
    def totals():
        return {"by_day": {datetime.date(2020, 1, 2): 1}, **{(n, "a"): n for n in range(1000)}}

    said = json.loads(told([totals], call("totals"))[0])
    assert (said["by_day"], len(said)) == ({"2020-01-02": 1}, 1001)


def test_a_hook_can_change_what_complete_task_answers():
    def redact(given):
        return HookResult.with_modifications(tool_input={"result": "changed"})

    keys = {"tools": ["complete_task"], "stop_tools": ["complete_task"]}
    agent = agent_with(call("complete_task", result="first"), before_tool_hooks=[redact], **keys)
    assert agent.run("Go.") == "changed"

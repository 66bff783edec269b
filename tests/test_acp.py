import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import acp
import psutil
import pytest
from acp import schema
from support import calls
from support.endpoint import Http

MCP_SERVER = """
import mcp.server
server = (getattr(mcp.server, "MCPServer", None) or mcp.server.FastMCP)("shop")
@server.tool()
def stock(item: str) -> str:
    return f"7 {item}"
server.run()
"""


class Editor:
    def __init__(self, *choices):
        self.choices, self.questions, self.updates = list(choices), [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append(tool_call)
        kind = self.choices.pop(0)
        chosen = next(option.option_id for option in options if option.kind == kind)
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=chosen))

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]


@asynccontextmanager
async def serving(editor, endpoint):
    command = str(Path(sys.executable).with_name("nooa-nb"))
    env = {**os.environ, "LLM_MODEL": "scripted", "LLM_BASE_URL": endpoint.url}
    async with acp.spawn_agent_process(
        editor, command, "acp", env=env, transport_kwargs={"shutdown_timeout": 60}
    ) as (agent, process):
        await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        yield agent
    assert process.returncode == 0


def call(name, **arguments):
    return calls((name, json.dumps(arguments)))


def text(words):
    return [schema.TextContentBlock(text=words)]


@pytest.mark.both_stacks
async def test_an_editor_drives_an_edit_a_refusal_and_a_cancel(endpoint, tmp_path):
    (project := tmp_path / "project").mkdir()
    (source := project / "shop.py").write_text("def total(a, b):\n    return a - b\n")
    editor = Editor("allow_always", "reject_once", "allow_once")
    endpoint.script(
        call("read_file", file_path="shop.py"),
        call("replace", file_path="shop.py", old_string="a - b", new_string="a * b"),
        call("replace", file_path="shop.py", old_string="a * b", new_string="a + b"),
        call("run_shell_command", command="rm shop.py"),
        "I fixed the sign, and left the file in its place.",
        call("run_shell_command", command="echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 100"),
        "Still here.",
        Http(400, "no such model"),
    )
    async with serving(editor, endpoint) as agent:
        session = (await agent.new_session(cwd=str(project), mcp_servers=[])).session_id

        done = await agent.prompt(session_id=session, prompt=text("Fix total()."))
        assert done.stop_reason == "end_turn"
        assert source.read_text() == "def total(a, b):\n    return a + b\n"
        edit, removal = editor.questions
        assert (edit.content[0].path, edit.content[0].old_text) == (str(source), "a - b")
        assert removal.title == "rm shop.py"
        ends = {update.tool_call_id: update.status for update in editor.of("tool_call_update")}
        assert [(start.kind, ends[start.tool_call_id]) for start in editor.of("tool_call")] == [
            ("read", "completed"),
            ("edit", "completed"),
            ("edit", "completed"),
            ("execute", "failed"),
        ]
        pieces = [update.content.text for update in editor.of("agent_message_chunk")]
        assert len(pieces) > 1
        assert "".join(pieces) == "I fixed the sign, and left the file in its place."

        slow = asyncio.create_task(agent.prompt(session_id=session, prompt=text("Run the tests.")))
        while not (project / "pid").exists() and not slow.done():
            await asyncio.sleep(0.02)
        command = psutil.Process(int((project / "pid").read_text()))
        await agent.cancel(session_id=session)
        assert (await slow).stop_reason == "cancelled"
        command.wait(20)

        assert (
            await agent.prompt(session_id=session, prompt=text("Go on."))
        ).stop_reason == "end_turn"
        assert "Fix total()." in str(endpoint.requests[-1]["messages"])
        with pytest.raises(acp.RequestError, match="no such model"):
            await agent.prompt(session_id=session, prompt=text("Again."))
        with pytest.raises(acp.RequestError, match="no session"):
            await agent.prompt(session_id="other", prompt=text("Hello."))
        with pytest.raises(acp.RequestError, match="absolute path"):
            await agent.new_session(cwd="project", mcp_servers=[])


async def test_the_editors_mcp_server_is_used_after_asking(endpoint, tmp_path):
    (script := tmp_path / "server.py").write_text(MCP_SERVER)
    server = schema.McpServerStdio(name="shop", command=sys.executable, args=[str(script)], env=[])
    editor = Editor("allow_once")
    endpoint.script(call("mcp__shop__stock", item="pens"), "Seven.")
    async with serving(editor, endpoint) as agent:
        session = (await agent.new_session(cwd=str(tmp_path), mcp_servers=[server])).session_id
        await agent.prompt(session_id=session, prompt=text("How many pens?"))
    assert [question.title for question in editor.questions] == ["mcp__shop__stock"]
    assert "7 pens" in endpoint.requests[-1]["messages"][-1]["content"]

import sys
from pathlib import Path

import psutil
from support.configured import agent_with, call, results

from nooa_nb import AgentConfig

SERVER = str(Path(__file__).parent / "support" / "mcp_server.py")


def test_a_sub_agents_server_keeps_its_state_until_the_parent_is_closed():
    server = {"name": "s", "type": "stdio", "command": sys.executable, "args": [SERVER]}
    helper = AgentConfig(name="helper", mcp_servers=[server])
    ask = {"sub_agent_name": "helper", "message": "Add."}
    first = [call("Agent", **ask), call("mcp__s__add", amount=2), "Added."]
    resumed = [call("Agent", **ask, sub_agent_id="helper-1"), call("mcp__s__add", amount=3)]
    another = [call("Agent", **ask), call("mcp__s__add", amount=1), call("mcp__s__pid"), "Added."]
    agent = agent_with(*first, *resumed, "Added.", *another, "Done.", sub_agents={"helper": helper})
    assert agent.run("Go.") == "Done."
    total, pid = results(agent.llm.requests[:-1])
    assert total == "6"
    assert results(agent.llm.requests)[-1] == "Added.\n[sub_agent_id: helper-2]"
    assert psutil.pid_exists(int(pid))
    agent.close()
    assert not psutil.pid_exists(int(pid))

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import py
from support.configured import call, results
from support.endpoint import Http
from support.web import Site

from nooa_nb import Agent, AgentConfig, ConfigError, FakeLLMClient, LLMConfig, ModelError

AGENT = """\
# Une équipe
variables:
  steps: 7
  llm: {effort: "${env.EFFORT}"}
type: agent
name: café
description:
system_prompt: prompts/main.md
system_prompt_type: jinja
context: {team: "№ 1", folder: ${this_file_dir}, note: ${env.NOTE}, shell: "${HOME}"}
max_iterations: ${variables.steps}  # not ${env.UNSET}
timeout: ${env.NUMBER}
llm_config:
  seed: ${env.NUMBER}
  reasoning: {effort: ${variables.llm.effort}}
  unwanted: 1
  additional_drop_params: [unwanted]
skills:
tools:
  - &sum {name: add, yaml_path: tools/add.yaml, binding: "maths.py:add"}
  - <<: *sum
    name: add_ten
    binding: maths:add
    extra_kwargs: {b: 10}
middlewares:
  - import: nexau.archs.main_sub.execution.middleware.long_tool_output:LongToolOutputMiddleware
    params: {max_output_chars: ${env.NUMBER}}
after_tool_hooks: [nexau.archs.main_sub.execution.hooks:create_tool_logging_hook]
sub_agents: [{name: twin, config_path: agent.yaml}]
"""
FILES = {
    "agent.yaml": AGENT,
    "prompts/main.md": "Tu es {{ agent_name }} of {{ team }}.\n{{ note }} {{ shell }}{{ no.such }}\n",
    "tools/add.yaml": "type: tool\nname: add\ndescription: Sum ±.\nsearch_hint:\ninput_schema:\n  type: object\n  properties: {a: {type: number}, b: {type: number, description: }}\n  required: [a, b]\n",
}


def write(name, text, encoding="utf-8", newline="\n"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding, newline=newline)
    return path


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_files_as_people_save_them_give_the_same_agent(monkeypatch, encoding, newline):
    for name, value in {"EFFORT": "low", "NOTE": "a: b # c", "NUMBER": "40"}.items():
        monkeypatch.setenv(name, value)
    for name, text in FILES.items():
        write(f"team/{name}", text, encoding, newline)
    write("team/maths.py", "def add(a, b):\n    return a + b\n")
    config = AgentConfig.from_yaml("team/agent.yaml")
    llm = FakeLLMClient([[call("add", a=1, b=2), call("add_ten", a=1, b=500)], "ok"])

    assert Agent(config=config, llm=llm).run("Add.") == "ok"

    first = llm.requests[0]
    assert first["messages"][0]["content"] == "Tu es café of № 1.\na: b # c ${HOME}"
    assert (first["seed"], first["reasoning"], "unwanted" in first) == (
        40,
        {"effort": "low"},
        False,
    )
    assert first["tools"][1]["function"]["parameters"]["properties"] == {"a": {"type": "number"}}
    assert sorted(results(llm.requests)) == ["11", "3"]
    assert (config.max_iterations, config.timeout) == (7, 40)
    assert config.context["folder"] == str(Path("team").resolve())
    assert config.sub_agents["twin"] is config


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
DOUBLING = "variables:\n  v0: xxxxxxxx\n" + "".join(
    f"  v{n + 1}: {f'${{variables.v{n}}}' * 9}\n" for n in range(15)
)
WRONG = {
    "max_iteration: 3": "no key 'max_iteration'. Did you mean 'max_iterations'?",
    "max_iterations: many": "max_iterations: The value should be a valid integer",
    "llm_config: {api_type: x}": "llm_config: api_type: The value should be 'openai_chat",
    "description: ${env.NOT_SET}": "description: The environment variable NOT_SET is not set",
    "description: ${variables.x}": "${variables.x} is not defined",
    "system_prompt: agent.yaml": "Add `system_prompt_type: file`",
    "system_prompt: no.md\nsystem_prompt_type: file": "system_prompt: Cannot read",
    "plugins: [x]": "plugins are not supported",
    "tools: read_file": "tools is a list",
    "tools: [{name: x, yml_path: t.yaml}]": "tools[0]: There is no key 'yml_path'. Did you mean 'yaml_path'?",
    "tools: [{name: x, yaml_path: t.yaml}]": "t.yaml: x has no binding",
    "tools: [{name: x, yaml_path: t.yaml, binding: 'nexau.archs.tool.builtin:read_fil'}]": "Did you mean 'read_file'?",
    "tools: [{name: x, yaml_path: t.yaml, binding: 'json:dump_s'}]": "binding: json has no 'dump_s'",
    "tools: [{name: x, yaml_path: t.yaml, binding: 'json:dumps', extra_kwargs: {ctx: 1}}]": "Remove it",
    "tools: [{yaml_path: bad.yaml, binding: 'json:dumps'}]": "bad.yaml: input_schema: a: There is no type 'str'. Did you mean 'string'?",
    "middlewares: [{import: 'nooa_nb:LoggingMiddleware', params: {logger: x}}]": "middlewares[0]: params: There is no key 'logger'",
    "mcp_servers: [{name: a, type: stdio}]": "needs the key 'command'",
    "mcp_servers: [{name: a, type: stdio, command: a, env: {A: on}}]": "Put it in quotes",
    "tools: [{name: read_file, input_schema: {properties: {a: {type: string, enum: [no]}}}}]": "in quotes",
    "tools: [{name: read_file, input_schema: {properties: {on: {}}}}]": "in quotes",
    "skills: [.]": "SKILL.md",
    "timeout:\xa05\ncontext: {}": "no-break spaces",
    "name: twice": "'name' is given twice",
    "context: !!python/object/apply:os.getcwd []": "could not determine a constructor",
    LAUGHS: "Use fewer aliases",
    DOUBLING + "description: ${variables.v15}": "expand too far",
    "context: " + "[" * 100_000: " nest",
    "context: " + "[" * 200 + "]" * 200: "nested over 100 deep",
    "#" * 2_000_001: "over the limit of 2,000,000 bytes",
}


@pytest.mark.parametrize("text", WRONG, ids=range(len(WRONG)))
def test_a_wrong_file_gives_file_key_and_remedy(text):
    write("t.yaml", "name: t")
    write("bad.yaml", "name: t\ninput_schema: {properties: {a: {type: str}}}")
    with pytest.raises(ConfigError) as raised:
        AgentConfig.from_yaml(write("agent.yaml", f"name: a\n{text}\n"))
    assert "agent.yaml" in str(raised.value)
    assert WRONG[text] in str(raised.value)


def test_two_agents_each_get_the_module_beside_their_file():
    for team in ("one", "two"):
        write(f"{team}/own.py", f"def who() -> str:\n    return {team!r}\n")
        write(f"{team}/a.yaml", "name: a\ntools: ['own:who']")
    tools = [AgentConfig.from_yaml(f"{team}/a.yaml").tools[0] for team in ("one", "two")]
    assert [tool() for tool in tools] == ["one", "two"]


def test_an_edited_module_counts_at_the_next_load():
    path = write("team/a.yaml", "name: a\ntools: ['own.py:number']")
    for number in (1, 2):
        write("team/own.py", f"def number():\n    return {number}\n")
        assert AgentConfig.from_yaml(path).tools[0]() == number


def test_a_tools_own_sandbox_starts_at_the_file_that_gives_it():
    write("team/tools/w.yaml", "name: w\nsandbox_config: {work_dir: own}")
    text = """
        name: a
        tools:
        - {name: write_file, sandbox_config: {work_dir: plain}}
        - {yaml_path: tools/w.yaml, binding: 'nooa_nb:write_file'}
        - {yaml_path: tools/w.yaml, binding: 'nooa_nb:write_file', sandbox_config: {work_dir: entry}}
    """
    for tool in AgentConfig.from_yaml(write("team/a.yaml", text)).tools:
        tool(file_path="made", content="")
    folders = sorted(path.parent.as_posix() for path in Path().rglob("made"))
    assert folders == ["team/entry", "team/plain", "team/tools/own"]


def test_a_lazy_binding_is_imported_at_its_first_call_and_a_broken_tracer_is_skipped():
    write("late.py", "open('imported', 'w').close()\ndef go(): return 1\n")
    write("t.yaml", "name: t\nlazy: true\nbinding: late.py:go")
    path = write("a.yaml", "name: a\ntools: [t.yaml]\ntracers: ['nexau.archs.t:LangfuseTracer']")
    with pytest.warns(UserWarning, match="skipped.*public_key"):
        config = AgentConfig.from_yaml(path)
    assert (config.tracers, Path("imported").exists()) == ([], False)
    assert (config.tools[0](), Path("imported").exists()) == (1, True)


def test_prompts_render_in_a_sandbox_with_the_nearest_value():
    llm = FakeLLMClient(["ok"])
    parts = ["{{ a }}{{ b }}", {"content": "{{ env_content.platform }}", "cache": False}]
    config = AgentConfig(name="a", system_prompt=parts, context={"a": 1, "b": 1})
    config.system_prompt_suffix = "End."
    Agent(config=config, llm=llm).run("Hi", context={"b": 2})
    assert llm.requests[0]["messages"][0]["content"] == f"12\n\n{sys.platform}\n\nEnd."
    config.system_prompt = "{{ ''.__class__.__subclasses__() }}"
    with pytest.raises(ConfigError, match="SecurityError"):
        Agent(config=config, llm=llm).run("Hi")


def test_llm_config_falls_back_to_the_environment_and_keeps_a_key_with_its_address(
    endpoint, monkeypatch
):
    endpoint.always = "ok"
    monkeypatch.setenv("LLM_BASE_URL", endpoint.url)
    monkeypatch.setenv("LLM_API_KEY", "test-key-0001")
    config = AgentConfig(name="a")
    config.llm_config = LLMConfig(model="m", stream=True, tool_streaming=False, temperature=0)
    config.llm_config.allow_unsigned_thinking = True
    assert Agent(config=config).run("Hi") == "ok"
    sent = endpoint.requests[0]
    assert (sent["model"], sent["stream"], sent["temperature"]) == ("m", True, 0)
    assert not sent.keys() & {"tool_streaming", "allow_unsigned_thinking"}
    assert endpoint.headers[0]["Authorization"] == "Bearer test-key-0001"
    config.llm_config.base_url = endpoint.url.replace("/v1", "/other/v1")
    Agent(config=config).run("Hi")
    assert "Authorization" not in endpoint.headers[1]
    config.llm_config.model = None
    with pytest.raises(ConfigError, match="names no model"):
        Agent(config=config).run("Hi")


@pytest.mark.parametrize(
    ("api_type", "path"),
    [
        ("openai_responses", "/v1/responses"),
        ("anthropic_chat_completion", "/v1/messages"),
        ("gemini_rest", "/v1/models/m:generateContent"),
    ],
)
def test_each_api_type_asks_at_its_own_path(api_type, path):
    with Site() as site:
        llm = {"model": "m", "base_url": f"{site.url}/v1", "api_type": api_type, "max_retries": 0}
        with pytest.raises(ModelError):
            Agent(config=AgentConfig(name="a", llm_config=llm)).run("Hi")
    assert [asked[0].partition("?")[0] for asked in site.asked] == [path]


def test_asking_for_unsigned_thinking_is_not_ignored_in_silence():
    llm = LLMConfig(model="m", api_type="anthropic_chat_completion", allow_unsigned_thinking=True)
    with pytest.warns(UserWarning, match="only signed thinking"):
        llm.client(timeout=1)


def test_a_value_from_the_environment_is_a_secret_if_its_key_says_so(monkeypatch):
    monkeypatch.setenv("SHOP", "open-sesame-0000")
    text = "name: a\nsystem_prompt: 'Use {{ password }}.'\ncontext: {password: ${env.SHOP}}"
    llm = FakeLLMClient(["ok"])
    Agent(config=AgentConfig.from_yaml(write("a.yaml", text)), llm=llm).run("Hi")
    assert llm.requests[0]["messages"][0]["content"] == "Use [secret]."


def test_retry_attempts_is_the_number_of_tries(endpoint):
    endpoint.always = Http(500)
    llm = {"model": "m", "base_url": endpoint.url}
    config = AgentConfig(name="a", llm_config=llm, retry_attempts=6, retry_backoff_max_seconds=0)
    with pytest.raises(ModelError):
        Agent(config=config).run("Hi")
    assert len(endpoint.requests) == 6


def _tool_files(**tools):
    entries = ""
    for name, arguments in tools.items():
        schema = {"type": "object", "properties": {key: {"type": "string"} for key in arguments}}
        write(f"{name}.yaml", f"name: {name}\ninput_schema: {json.dumps(schema)}")
        entries += f"  - {{name: {name}, yaml_path: {name}.yaml, binding: 'nexau.archs.tool.builtin.x:{name}'}}\n"
    return f"tools:\n{entries}"


@pytest.fixture(params=["script", "notebook"])
def ask(request, endpoint):
    """Gives an agent file's answer to a task, from a script of its own or from a cell."""

    def answer(yaml, **variables):
        write("agent.yaml", f"name: a\nllm_config: {{model: m, base_url: {endpoint.url}}}\n{yaml}")
        code = (
            f"import os; os.environ.update({variables})\nfrom nooa_nb import Agent, AgentConfig\n"
            "print(Agent(config=AgentConfig.from_yaml('agent.yaml')).run('Do it.'))"
        )
        if kernel:
            return kernel.run(code).text
        return subprocess.check_output([sys.executable, "-c", code], text=True)

    kernel = request.getfixturevalue("kernel") if request.param == "notebook" else None
    return answer


def _repeat_last(body):
    return f"Found: {body['messages'][-1]['content']}"


@pytest.mark.both_stacks
def test_a_research_agent_searches_and_reads(ask, endpoint):
    with Site() as site:
        link = site.page("/p", "<script>x()</script><h1>Gentoo</h1><p>They weigh 5 kg.</p>")
        search = site.page("/search", {"organic": [{"title": "Gentoo", "link": link}]})
        endpoint.script(
            call("google_web_search", query="gentoo"),
            lambda body: call("web_fetch", url=body["messages"][-1]["content"].split()[-1]),
            _repeat_last,
        )
        tools = _tool_files(google_web_search=["query"], web_fetch=["url"])
        yaml = f"{tools}sandbox_config: {{allowed_hosts: ['{site.host}']}}"
        said = ask(yaml, SERPER_URL=search, SERPER_API_KEY="test-key-0002")
    assert "Found: # Gentoo\n\nThey weigh 5 kg." in said
    assert site.asked[0][1]["X-API-KEY"] == "test-key-0002"


@pytest.mark.both_stacks
def test_a_coding_agent_mends_a_program(ask, endpoint):
    write("project/app.py", "print(2 - 3)\n")
    endpoint.script(
        call("read_file", file_path="app.py"),
        call("replace", file_path="app.py", old_string="-", new_string="+"),
        call("run_shell_command", command=f"{sys.executable} app.py"),
        _repeat_last,
    )
    edit = ["file_path", "old_string", "new_string"]
    tools = _tool_files(read_file=["file_path"], replace=edit, run_shell_command=["command"])
    assert "Found: 5" in ask(f"{tools}sandbox_config: {{type: local, work_dir: project}}")


@pytest.mark.both_stacks
def test_cells_define_agents_with_yaml_or_tools_and_talk_to_them(kernel, endpoint):
    kernel.run("def double(n: int) -> int:\n    'Twice n.'\n    return 2 * n")
    kernel.run("%%agent define calc --yaml --tools double\nsystem_prompt: I am {{ agent_name }}.")
    endpoint.script(call("double", n=4), "[8]")
    assert "double(n=4)" in kernel.run("%%agent calc -> got: list[int]\nDouble 4.").text
    assert kernel.value("got") == [8]
    assert endpoint.requests[0]["messages"][0]["content"] == "I am calc."
    assert [tool["function"]["name"] for tool in endpoint.requests[0]["tools"]] == ["double"]

    kernel.run("%%agent define coder --tools double, write_file\nYou code.")
    endpoint.script(py("self.write_file('n.txt', str(self.double(21)))"), "Written.")
    kernel.run("%%agent coder\nWrite it.")
    assert Path("n.txt").read_text() == "42"
    assert "def write_file(file_path: str" in endpoint.requests[-1]["messages"][0]["content"]

    endpoint.script(py("monthly = [1, 2]"), "I stored it in monthly.")
    kernel.run("%%agent -> monthly\nMake it.")
    assert kernel.value("monthly") == [1, 2]

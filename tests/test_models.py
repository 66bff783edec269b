import asyncio
import json
import socket
import sys
import traceback
import types

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import calls, last_message, py, says
from support.endpoint import Chunks, Http

from nooa_nb import (
    Agent,
    AuthenticationError,
    ConfigError,
    ContextOverflowError,
    FakeLLMClient,
    GenerationError,
    ModelError,
    PredictStrategy,
    Task,
    get_llm_client,
    strategy,
)
from nooa_nb.core.events import Reply, ToolCall, ToolResult
from nooa_nb.core.protocols import Request
from nooa_nb.middleware.window import fit, tokens_in
from nooa_nb.models.fences import split_action
from nooa_nb.models.names import default_model
from nooa_nb.models.replies import ReplyParser

HELLO = Request("", [Task("Hello")])


class Helper(Agent):
    def do(self, log=None):
        """Do it."""
        ...

    @strategy(PredictStrategy())
    def number(self) -> int: ...


@pytest.fixture
def connect(endpoint, route):
    return lambda **settings: get_llm_client(
        "lab/tiny-7b", **{"api_base": endpoint.url, "route": route, **settings}
    )


@pytest.mark.parametrize("slash", ["", "/"])
@pytest.mark.parametrize("listener", [None, lambda _: None])
async def test_the_server_gets_its_own_name_and_usage_comes_back(
    endpoint, connect, slash, listener
):
    endpoint.always = "Hello there, reader."
    client = connect(api_base=endpoint.url + slash, api_key="key-123456")
    reply = await client.reply(HELLO, listener)
    await client.aclose()
    assert (await client.reply(HELLO)).text == reply.text == "Hello there, reader."
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (100, 10)
    assert endpoint.requests[0]["model"] == client.model == "lab/tiny-7b"
    assert endpoint.headers[0]["Authorization"] == "Bearer key-123456"


async def test_a_missing_v1_shows_the_address_and_the_fix(endpoint, connect):
    base = endpoint.url.removesuffix("/v1")
    with pytest.raises(ModelError, match=f"{base}.*ends in /v1"):
        await connect(api_base=base).reply(HELLO)


async def test_a_server_that_is_down_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        base = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        with pytest.raises(ModelError, match=f"Cannot reach {base}"):
            await get_llm_client("m", api_base=base, max_retries=0).reply(HELLO)


async def test_the_proxy_of_the_environment_is_used(endpoint, monkeypatch):
    monkeypatch.setenv("http_proxy", endpoint.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    endpoint.script("via proxy")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        client = get_llm_client("m", api_base=f"http://127.0.0.1:{unused.getsockname()[1]}/v1")
        assert (await client.reply(HELLO)).text == "via proxy"


async def test_retry_after_is_obeyed_and_shown(endpoint, connect, capsys):
    endpoint.script(Http(429, "busy", {"Retry-After": "2"}), "ok")
    assert (await connect().reply(HELLO)).text == "ok"
    assert endpoint.times[1] - endpoint.times[0] >= 2
    assert "Waiting 2.0 s" in capsys.readouterr().err


@pytest.mark.parametrize("status", [429, 503])
async def test_endless_failures_get_exactly_the_configured_tries(endpoint, connect, status):
    endpoint.always = Http(status, "busy", {"Retry-After": "0"})
    with pytest.raises(ModelError, match="after 3 tries"):
        await connect(max_retries=2).reply(HELLO)
    assert len(endpoint.requests) == 3


async def test_a_stream_that_breaks_off_is_asked_again(endpoint, connect):
    endpoint.script(Chunks([{"content": "The total is 1"}], finish=None), "The total is 120.")
    assert (await connect().reply(HELLO, lambda _: None)).text == "The total is 120."


def test_overflow_shortens_the_history_or_says_what_to_do(endpoint, connect):
    overflow = Http(400, "9000 tokens is over the context length of 8192")
    agent = Helper(llm=connect())
    endpoint.script("old " * 3000, overflow, "fits", overflow)
    agent.do()
    assert agent.do() == "fits"
    assert "old old" in str(endpoint.requests[1])
    assert "old old" not in str(endpoint.requests[2])
    with pytest.raises(ContextOverflowError, match="Pass less text"):
        Helper(llm=connect()).do()
    assert len(endpoint.requests) == 4


def refusing(*names, otherwise):
    def reply(body):
        refused = [name for name in names if name in body]
        return Http(400, f"Unsupported parameter: '{refused[0]}'") if refused else otherwise

    return reply


@pytest.mark.parametrize("mode", ["native", "text"])
def test_a_default_run_needs_no_optional_parameter(endpoint, connect, mode):
    endpoint.always = refusing("temperature", "stop", otherwise=py("return_result(1)"))
    assert Helper(llm=connect(tool_call_mode=mode)).do() == 1
    with pytest.raises(ModelError, match="You set `temperature`"):
        Helper(llm=connect(temperature=0.2)).do()


def test_an_endpoint_without_tools_or_schemas_is_asked_once(endpoint, connect):
    agent = Helper(llm=connect())
    endpoint.always = refusing("tools", otherwise=py("return_result(1)"))
    assert (agent.do(), agent.do()) == (1, 1)
    endpoint.always = refusing("response_format", otherwise="4")
    assert (agent.number(), agent.number()) == (4, 4)
    assert len(endpoint.requests) == 6


def test_a_bad_call_beside_a_good_one(endpoint, connect):
    log = []
    endpoint.script(
        calls(
            ("execute_python", '{"code": 1 +'),
            ("execute_python", '{"code": "log.append(1)"}'),
            ("nothing", "{}"),
        ),
        "ok",
    )
    assert Helper(llm=connect()).do(log) == "ok"
    bad, _, unknown = (message["content"] for message in endpoint.requests[1]["messages"][-3:])
    assert log == [1]
    assert "not a valid JSON" in bad
    assert "no tool named nothing" in unknown


def test_empty_replies_end_in_a_clear_error(endpoint, connect):
    endpoint.always = says(None)
    with pytest.raises(GenerationError, match="was empty"):
        Helper(llm=connect()).do()
    assert len(endpoint.requests) == 4


@pytest.mark.parametrize("mode", ["native", "text"])
def test_code_that_was_cut_short_never_runs(endpoint, connect, mode):
    log, code = [], "log.append(1)\nkeep = log"
    native = calls(("execute_python", json.dumps({"code": code})), finish="length")
    endpoint.always = native if mode == "native" else says(f"```python\n{code}", "length")
    with pytest.raises(GenerationError, match="token limit"):
        Helper(llm=connect(tool_call_mode=mode)).do(log)
    assert "cut short" in last_message(endpoint.requests)
    assert log == []


@pytest.mark.parametrize("indexes", [(0, 1), (0, 0)])
async def test_interleaved_streamed_calls(endpoint, connect, indexes):
    def piece(n, arguments, first):
        function = {"arguments": arguments} | ({"name": f"tool{n}"} if first else {})
        return {
            "tool_calls": [
                {"index": indexes[n], "id": f"id{n}", "type": "function", "function": function}
            ]
        }

    pieces = [
        piece(0, '{"a"', True),
        piece(1, '{"b"', True),
        piece(0, ": 1}", False),
        piece(1, ": 2}", False),
    ]
    endpoint.script(Chunks(pieces, "tool_calls"))
    reply = await connect().reply(HELLO, lambda _: None)
    assert reply.calls == (ToolCall("id0", "tool0", {"a": 1}), ToolCall("id1", "tool1", {"b": 2}))


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (
            'As in\n```text\nlog.append(0)\n```\nso:\n```python\nlog.append("""\n```\n""")\nlog.append("```")\n```',
            ["\n```\n", "```"],
        ),
        ("<think>\n```python\nlog.append(0)\n```\n</think>\n```python\nlog.append(1)\n```", [1]),
        ("Draft:\n```python\nlog.append(0)\n```\n</think>\n```python\nlog.append(1)\n```", [1]),
        ("```python\nlog.append(0)\n```</think>```py\r\nlog.append(1)\r\n```", [1]),
        ("```python\nlog.append('</think>')\n```", ["</think>"]),
        ("Now: ```python\nlog.append(1)```\nOutput: 3\n```python\nlog.append(2)\n```", [1]),
        ("1. Run\n   ```Python\n   log.append(1)\n   ```", [1]),
        ("````markdown\n```python\nlog.append(0)\n```\n````", []),
    ],
)
def test_only_the_real_action_runs(reply, expected):
    log = []
    Helper(llm=FakeLLMClient([reply, "Done."], tool_call_mode="text")).do(log)
    assert log == expected


@given(st.text(st.sampled_from("`\n a~#'")))
def test_any_string_survives_inside_a_fence(text):
    code = f'x = """a{text}a"""'.replace(" \n", "_\n")
    assert split_action(f"Say.\n```python\n{code}\n```\nMore.") == ("Say.", code)


@given(st.text(), st.dictionaries(st.text(), st.integers()), st.integers(1, 9))
def test_a_reply_is_the_same_however_it_is_chunked(text, arguments, size):
    raw = json.dumps(arguments)
    whole, chunked = ReplyParser("m", None), ReplyParser("m", None)
    call = {"id": "a", "function": {"name": "f", "arguments": raw}}
    whole.feed({"choices": [{"message": {"content": text, "tool_calls": [call]}}]})
    for start in range(0, max(len(text), len(raw)), size):
        part = {"id": "a", "function": {"name": "f", "arguments": raw[start : start + size]}}
        chunked.feed(
            {"choices": [{"delta": {"content": text[start : start + size], "tool_calls": [part]}}]}
        )
    chunked.feed({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]})
    assert chunked.finish() == whole.finish()


@given(
    st.lists(st.lists(st.integers(0, 5000), max_size=6), min_size=1, max_size=12),
    st.integers(1000, 9000),
)
def test_a_fitted_request_fits_and_keeps_its_task_and_pairs(turns, window):
    events = []
    for t, sizes in enumerate(turns):
        events.append(task := Task(f"task {t}"))
        for s, size in enumerate(sizes):
            events += [
                Reply(calls=(ToolCall(f"{t}.{s}", "f", {}),)),
                ToolResult(f"{t}.{s}", "f", "x" * size),
            ]
    kept = fit(Request("", events), window).events
    assert task in kept
    assert isinstance(kept[0], Task)
    assert sum(map(tokens_in, kept)) <= window
    asked = [call.id for event in kept if isinstance(event, Reply) for call in event.calls]
    assert asked == [event.call_id for event in kept if isinstance(event, ToolResult)]


def test_an_echoed_key_appears_nowhere(endpoint, connect):
    key = "test-key-" + "0000"
    endpoint.script(Http(401, f"Incorrect API key provided: {key}"))
    agent = Helper(llm=connect(api_key=key))
    with pytest.raises(AuthenticationError) as caught:
        agent.do()
    assert caught.value.__context__ is caught.value.__cause__ is None
    told = "".join(traceback.format_exception(caught.value))
    assert key not in told + repr([agent, agent.llm, agent.llm.settings, list(agent.events)])


def test_a_providers_key_neither_chooses_it_nor_goes_elsewhere(endpoint, connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-meant-for-openai")
    monkeypatch.setenv("LLM_API_KEY", "meant-for-llm-model")
    assert default_model().model == "local"
    endpoint.script("ok")
    Helper(llm=connect()).do()
    assert "meant-for" not in str(endpoint.headers)


def test_colab_is_asked_only_without_a_key_in_the_environment(endpoint, connect, monkeypatch):
    asked = []

    def get(name):
        asked.append(name)
        raise TimeoutError

    colab = types.ModuleType("google.colab")
    colab.userdata = types.SimpleNamespace(get=get)
    monkeypatch.setitem(sys.modules, "google.colab", colab)
    client = connect(api_key_env="LAB_KEY")
    with pytest.raises(AuthenticationError, match="variable LAB_KEY"):
        asyncio.run(client.reply(HELLO))
    monkeypatch.setenv("LAB_KEY", "from-the-environment")
    endpoint.script("ok")
    Helper(llm=client).do()
    assert asked == ["LAB_KEY"]
    assert endpoint.headers[0]["Authorization"] == "Bearer from-the-environment"


async def test_a_hosted_model_without_its_key_names_the_variable():
    with pytest.raises(AuthenticationError, match="OPENAI_API_KEY"):
        await get_llm_client("gpt-5-mini").reply(HELLO)


def test_alias_layers_and_the_default(tmp_path, monkeypatch):
    (user := tmp_path / ".config/nooa_nb").mkdir(parents=True)
    (user / "llm_config.yaml").write_text(
        "models: {default: {model_name: u}, a: {model_name: u}, b: {model_name: u}}"
    )
    project = "\ufeff# größer\r\nmodels:\r\n  a: &p\r\n    model_name: p\r\n    temperature:\r\n    max_tokens: 5\r\n  b: *p\r\n"
    (tmp_path / "llm_config.yaml").write_bytes(project.encode())
    (tmp_path / "named.yaml").write_text("models: {b: {model_name: n}}")
    monkeypatch.setenv("NOOA_NB_LLM_CONFIG", "named.yaml")
    assert [default_model().model, get_llm_client("a").model, get_llm_client("b").model] == [
        "u",
        "p",
        "n",
    ]
    assert get_llm_client("a", top_p=1).settings.params == {"max_tokens": 5, "top_p": 1}
    monkeypatch.setenv("LLM_MODEL", "b")
    assert default_model().model == "n"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("models:\n  a: {model_name: m\n", "line 3"),
        ("models:\n  a: {model_name: m}\n  a: {model_name: n}", "line 3.*twice"),
        ("models: {a: {model: m}}", "'model_name'"),
        ("models: {a: {model_name: m, api_key: k}}", "api_key_env"),
        ("models: {a: {model_name: m, context_window: 8k}}", "context_window"),
        ("a: {model_name: m}", "under `models:`"),
        ("version: 2", "Upgrade"),
        ("a: &a [*a]", "nested"),
        ("a: !!python/object/apply:print [1]", "line 1"),
    ],
)
def test_a_wrong_alias_file_names_itself_and_the_cause(tmp_path, text, named):
    (tmp_path / "llm_config.yaml").write_text(text)
    with pytest.raises(ConfigError, match=f"llm_config.yaml.*{named}"):
        get_llm_client("a")

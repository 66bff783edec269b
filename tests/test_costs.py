"""Prices, windows, budgets, cache markers and the `colab` route."""

import json
import sys
import threading
import types
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec
from pathlib import Path

import pytest
from support import py
from support.endpoint import Http

from nooa_nb import (
    Agent,
    Budget,
    BudgetExceededError,
    ConfigError,
    FakeLLMClient,
    Task,
    Usage,
    costs,
    get_llm_client,
)
from nooa_nb.core.protocols import Request
from nooa_nb.execution.python_tool import PYTHON_SPEC
from nooa_nb.middleware.costs import Spent, parse_budget
from nooa_nb.models.catalog import catalog_entry, cost_of

CONVERSATION = Request("Be brief.", [Task("Hello")], [PYTHON_SPEC])


class Counter(Agent):
    def count(self) -> int:
        """Count."""
        ...


@pytest.fixture(scope="module")
def table():
    folder = Path(find_spec("litellm").origin).parent
    return json.loads((folder / "model_prices_and_context_window_backup.json").read_bytes())


def test_single_entries_are_read_as_the_whole_table_has_them(table):
    for name in [name for name in table if "litellm_provider" in table[name]][::150]:
        assert catalog_entry(name) == table[name]
    assert catalog_entry("openai/gpt-5-mini") == table["gpt-5-mini"]
    assert catalog_entry("hosted_vllm/gpt-5-mini") == catalog_entry("no-such-model") == {}


def test_windows_and_prices_are_those_of_the_provider_that_is_asked(table):
    listed = table["gpt-5-mini"]["max_input_tokens"]
    assert get_llm_client("gpt-5-mini").context_window == listed
    assert (
        get_llm_client("gpt-5-mini", api_base="https://api.openai.com/v1").context_window == listed
    )
    assert get_llm_client("gpt-5-mini", context_window=9).context_window == 9
    assert get_llm_client("gpt-5-mini", api_base="http://127.0.0.1:1/v1").listing == {}


def test_cached_written_and_long_prompts_have_their_own_prices():
    prices = {
        "input_cost_per_token": 10, "output_cost_per_token": 100, "cache_read_input_token_cost": 1,
        "cache_creation_input_token_cost": 20, "input_cost_per_token_above_1k_tokens": 30,
    }  # fmt: skip
    assert cost_of(Usage(10, 2, 3), prices, cache_writes=4) == 3 * 10 + 3 * 1 + 4 * 20 + 2 * 100
    assert cost_of(Usage(1001, 0, 0), prices) == 30_030
    assert cost_of(Usage(10, 2, 3), {}) is None


def test_an_unknown_price_is_never_zero_and_cannot_pass_for_a_money_budget(endpoint, route):
    client = get_llm_client(f"lab/{route}", api_base=endpoint.url, route=route)
    endpoint.script(py("a = 1"), py("return_result(1)"))
    with Budget(dollars=5), pytest.raises(BudgetExceededError, match="unknown"):
        Counter(llm=client).count()
    assert len(endpoint.requests) == 1
    assert costs()[client.model].cost is None
    assert str(costs()[client.model]) == "100 tokens in, 10 out · price unknown"
    mixed = Spent(1, Usage(5, 1, 2, 0.5)) + costs()[client.model]
    assert str(mixed) == "105 tokens in (2 cached), 11 out · $0.50 and more at an unknown price"


def test_a_token_budget_holds_where_no_usage_is_reported():
    llm = FakeLLMClient(py(f"a = {n}") for n in range(20))
    with Budget(tokens=2000), pytest.raises(BudgetExceededError, match="of 2,000 tokens"):
        Counter(llm=llm).count()
    assert 1 < len(llm.requests) < 20


def test_a_budget_says_its_unit():
    typed = ["$0.50", ".5 USD", "200k", "1.5M tokens", "20,000 tokens"]
    assert list(map(parse_budget, typed)) == [
        (0.5, None), (0.5, None), (None, 200_000), (None, 1_500_000), (None, 20_000)
    ]  # fmt: skip
    for unclear in ("5", "0.5", "$1,50", "-3k", "much"):
        with pytest.raises(ConfigError, match=r"\$0.50"):
            parse_budget(unclear)


async def test_cache_markers_go_only_where_they_are_needed_and_taken(endpoint):
    endpoint.script("a", "b", "c", Http(400, "unknown field cache_control"), "d")
    await get_llm_client("gpt", api_base=endpoint.url).reply(CONVERSATION)
    claude = get_llm_client("lab/claude-x", api_base=endpoint.url)
    await claude.reply(CONVERSATION)
    await claude.reply(Request("Be brief.", [Task("Once")]))
    assert (await claude.reply(CONVERSATION)).text == "d"
    assert [str(request).count("cache_control") for request in endpoint.requests] == [0, 2, 1, 2, 0]


async def test_markers_and_cache_prices_pass_through_anthropics_own_format():
    bodies = []

    class Messages(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            usage = {
                "input_tokens": 1,
                "output_tokens": 2,
                "cache_read_input_tokens": 30,
                "cache_creation_input_tokens": 400,
            }
            message = {
                "id": "m",
                "type": "message",
                "role": "assistant",
                "model": "claude-x",
                "stop_reason": "end_turn",
            }
            data = json.dumps(
                {**message, "content": [{"type": "text", "text": "Hi"}], "usage": usage}
            )
            self.wfile.write(
                f"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n{data}".encode()
            )

    with HTTPServer(("127.0.0.1", 0), Messages) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        client = get_llm_client(
            "anthropic/claude-x", api_base=f"http://127.0.0.1:{server.server_port}"
        )
        client.listing = {
            "input_cost_per_token": 1,
            "output_cost_per_token": 5,
            "cache_read_input_token_cost": 0.1,
            "cache_creation_input_token_cost": 2,
        }
        reply = await client.reply(CONVERSATION)
    assert bodies[0]["system"][-1]["cache_control"] == {"type": "ephemeral"}
    assert bodies[0]["messages"][-1]["content"][-1]["cache_control"] == {"type": "ephemeral"}
    assert reply.usage == Usage(431, 2, 30, 1 + 10 + 3 + 800)


def test_the_colab_model_gets_one_text_and_acts_in_fenced_blocks(monkeypatch):
    with pytest.raises(ConfigError, match="only in Google Colab"):
        Counter(llm="colab").count()
    asked, replies = [], iter([py("print(6 * 7)"), py("return_result(42)")])

    def generate_text(prompt, model_name="default", stream=False):
        asked.append((prompt, model_name))
        return iter([*next(replies), None])

    colab = types.ModuleType("google.colab")
    colab.ai = types.SimpleNamespace(generate_text=generate_text)
    monkeypatch.setitem(sys.modules, "google.colab", colab)
    assert Counter(llm="colab/google/small").count() == 42
    assert "<user>\nOutput:\n42\n</user>" in asked[1][0]
    assert asked[1][1] == "google/small"

import asyncio
import enum
import functools
import gc
import itertools
import json
import pickle
import re
import sqlite3
import threading
from contextlib import closing
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import AfterValidator, BaseModel
from support import py
from support.endpoint import Http

from nooa_nb import (
    Agent,
    AuthenticationError,
    ConfigError,
    Failure,
    FakeLLMClient,
    MapError,
    ModelError,
    NooaError,
    PredictStrategy,
    get_llm_client,
    strategy,
)
from nooa_nb.agents.batches import job, ledger, pacing
from nooa_nb.agents.batches.recipes import Keys
from nooa_nb.agents.batches.spelling import spell
from nooa_nb.core.errors import TransientModelError


class Kind(enum.StrEnum):
    SHORT = "short"
    LONG = "long"


class Ticket(BaseModel):
    text: str
    size: int


class Desk(Agent):
    """You staff a desk."""

    @strategy(PredictStrategy())
    def ticket(self, text: str) -> Ticket:
        """Make a ticket."""
        ...

    @strategy(PredictStrategy())
    async def later(self, text: str) -> Ticket: ...

    @strategy(PredictStrategy())
    def greet(self, text: str | None, title: str, mark: str = "!") -> str: ...

    @strategy(PredictStrategy())
    def kind(self, text: str) -> Kind: ...

    def double(self, number: int) -> int:
        """Double the number."""
        ...


def told(body, name="text"):
    return json.loads(re.search(rf"^{name}: (.*)", body["messages"][-1]["content"], re.M)[1])


def ticket(body):
    return {"text": told(body), "size": len(told(body))}


def refusing(*texts):
    return lambda body: ModelError("refused", 400) if told(body) in texts else ticket(body)


def desk(reply=ticket, **options):
    return Desk(llm=FakeLLMClient(itertools.repeat(reply), **options))


def asked(agent):
    return [told(body) for body in agent.llm.requests]


@pytest.fixture(autouse=True)
def _nothing_unfinished():
    ledger._unfinished.clear()


def test_a_series_keeps_its_duplicate_index_and_becomes_columns():
    mail = pd.DataFrame({"text": ["a", "bb", "a"]}, index=[7, 7, 3])
    agent, collector = desk(), gc.get_threshold()
    results = agent.ticket.map(mail.text)
    assert gc.get_threshold() == collector
    mail["ticket"] = results
    assert [one.size for one in mail.ticket] == [1, 2, 1]
    assert results.to_columns().to_dict("list") == {"text": ["a", "bb", "a"], "size": [1, 2, 1]}
    assert list(results.to_columns().index) == [7, 7, 3]
    assert asked(agent) == ["a", "bb"]
    assert results.iloc[0] is not results.iloc[2]
    assert type(pickle.loads(pickle.dumps(results))) is pd.Series
    assert not list(agent.events)


def test_a_subset_lands_on_its_own_rows_and_members_stay_members():
    mail = pd.DataFrame({"text": ["a", "bb", "c"]})
    mail["kind"] = desk({"value": "long"}).kind.map(mail.text[1:2])
    assert mail.kind.isna().tolist() == [True, False, True]
    assert mail.kind[1] is Kind.LONG


def test_polars_gets_structs():
    mail = pl.DataFrame({"text": ["a", "bb"], "other": [1, 2]})
    results = desk().ticket.map(mail.lazy())
    assert mail.with_columns(ticket=results)["ticket"].struct["size"].to_list() == [1, 2]
    assert results.to_columns().columns == ["text", "size"]
    kept = desk(refusing("a")).ticket.map(mail["text"], errors="keep")
    assert isinstance(kept[0], Failure)


@pytest.mark.parametrize(
    "rows",
    [
        pd.DataFrame({"title": ["Dr", "Ms"], "extra": 1, "text": ["a", np.nan]}),
        pl.DataFrame({"title": ["Dr", "Ms"], "text": ["a", None]}),
        [("a", "Dr"), (pd.NA, "Ms")],
        [{"title": "Dr", "text": "a"}, {"title": "Ms", "text": None}],
    ],
)
def test_columns_match_parameters_and_keywords_go_to_every_call(rows):
    agent = desk(lambda body: f"{told(body, 'title')} {told(body)}{told(body, 'mark')}")
    assert list(agent.greet.map(rows, mark="?")) == ["Dr a?", "Ms None?"]


async def test_an_async_method_is_awaited_and_rows_run_together(endpoint):
    together = threading.Barrier(5, timeout=30)
    endpoint.always = lambda body: (together.wait(), ticket(body))[1]
    client = get_llm_client("scripted", api_base=endpoint.url)
    results = await Desk(llm=client).later.map((str(n) for n in range(10)), concurrency=5)
    assert [one.text for one in results] == list("0123456789")
    assert results.batch.usage.input_tokens == 1000


@pytest.mark.parametrize("rows", [[], pd.Series([], dtype=str), pl.Series([], dtype=pl.String)])
def test_no_rows_give_no_results(rows):
    results = Desk(llm=FakeLLMClient()).ticket.map(rows)
    assert len(results) == 0
    assert list(results.to_columns().columns) == ["text", "size"]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (pd.Series(["a", None], index=["x", "y"]), {}, "1 of 2 rows lack a value: `text` at 'y'"),
        (["a", float("nan")], {}, "lack a value"),
        (pd.DataFrame({"Text": ["a"]}), {}, "no such column. Is it 'Text'"),
        (pd.DataFrame([["a", "b"]], columns=["text", "text"]), {}, "several columns"),
        ("abc", {}, "It got a str"),
        (["a"], {"concurency": 2}, "Did you mean `concurrency`"),
        (["a"], {"concurrency": 0}, "whole number"),
        (["a"], {"errors": "ignore"}, '"raise" or "keep"'),
        (["a"], {"tokens_per_minute": -1}, "above 0"),
        (["a"], {"client": "gpt"}, "dask"),
    ],
)
def test_bad_input_is_refused_before_any_request(rows, options, message):
    agent = desk()
    with pytest.raises(ConfigError, match=message):
        agent.ticket.map(rows, **options)
    assert not agent.llm.requests


def test_kept_failures_stay_in_place_and_missing_values_are_not_asked():
    agent = desk(refusing("b"))
    results = agent.ticket.map(["a", None, "b", "b"], errors="keep")
    assert [type(one) for one in results] == [Ticket, Failure, Failure, Failure]
    assert asked(agent) == ["a", "b"]
    assert isinstance(results.to_columns()["size"][2], Failure)
    with pytest.raises(TypeError, match="refused"):
        bool(results[2])


def test_the_error_carries_the_results_and_the_same_call_does_the_rest():
    with pytest.raises(MapError, match="1 of 3 rows failed") as raised:
        desk(refusing("b")).ticket.map(pd.Series(["a", "b", "c"], index=list("xyz")))
    assert raised.value.results["z"].text == "c"
    assert [failure.label for failure in raised.value.failures] == ["y"]
    agent = desk()
    agent.ticket.map(["a"])  # a smaller job between loses nothing
    assert [one.text for one in agent.ticket.map(["c", "b", "a"])] == ["c", "b", "a"]
    assert asked(agent) == ["b"]
    agent.ticket.map(["a"])
    assert asked(agent) == ["b", "a"]


def test_a_wrong_key_stops_the_job_at_once(endpoint):
    endpoint.always = Http(401, "bad key")
    agent = Desk(llm=get_llm_client("scripted", api_base=endpoint.url))
    with pytest.raises(AuthenticationError):
        agent.ticket.map(map(str, range(1000)), concurrency=4, errors="keep")
    assert len(endpoint.requests) <= 4


def test_an_endpoint_that_is_down_stops_the_job():
    agent = desk(TransientModelError("down", 503), max_retries=0)
    with pytest.raises(ModelError, match="down"):
        agent.ticket.map(map(str, range(1000)))
    assert len(agent.llm.requests) == 20


def test_a_quota_that_runs_out_is_waited_for(monkeypatch):
    monkeypatch.setattr(job, "_QUOTA_PAUSES", (0, 0, 0))
    spent = TransientModelError("quota", 429)
    agent = Desk(llm=FakeLLMClient([ticket, spent, spent, ticket], max_retries=0))
    assert [one.text for one in agent.ticket.map(["a", "b"], concurrency=1)] == ["a", "b"]


def test_code_rows_run_apart_also_when_equal():
    agent = desk(py("return_result(number * 2)"))
    assert agent.double.map([1, 1, 2], checkpoint="done.db") == [2, 2, 4]
    assert [len(body["messages"]) for body in agent.llm.requests] == [2, 2, 2]
    assert agent.double.map([1, 1, 2], checkpoint="done.db") == [2, 2, 4]
    assert len(agent.llm.requests) == 3


def test_a_blocking_call_inside_a_row_does_not_wait_for_room(endpoint):
    inner = py("return_result(self.ticket('x' * number).size)")
    endpoint.always = lambda body: inner if "tools" in body else ticket(body)
    agent = Desk(llm=get_llm_client("scripted", api_base=endpoint.url))
    assert agent.double.map([1, 2, 3], concurrency=2) == [1, 2, 3]


def test_a_checkpoint_notices_a_changed_prompt_model_or_type(capsys):
    def run(model="fake", tone="dry", kind=int, rows=("a", "b")):
        @strategy(PredictStrategy(), context={"tone": tone})
        def size(text: str) -> kind: ...

        client = FakeLLMClient(itertools.repeat({"value": 1}), model=model)
        assert size.map(rows, llm=client, checkpoint="sizes.db") == [1] * len(rows)
        return len(client.requests), capsys.readouterr().err

    assert run() == (2, "")
    assert run(rows=("b", "c", "a")) == (1, "")
    for part, change in [
        ("prompt", {"tone": "warm"}),
        ("model", {"model": "big"}),
        ("type", {"kind": float}),
    ]:
        requests, said = run(**change)
        assert requests == 2
        assert f"The {part} of size changed" in said
    assert run() == (0, "")


def test_a_checkpoint_notices_fields_and_templates_and_validates_once():
    class Scaled(Agent, llm=FakeLLMClient(itertools.repeat({"value": 2}))):
        unit, _scale = "cm", 1

        @strategy(PredictStrategy())
        def size(self, text: str) -> Annotated[int, AfterValidator(lambda n: n * 10)]:
            """Multiply by {self._scale}."""
            ...

    agent = Scaled()
    for name, value, requests in [
        ("unit", "cm", 1),
        ("unit", "cm", 1),
        ("unit", "m", 2),
        ("_scale", 5, 3),
    ]:
        setattr(agent, name, value)
        assert agent.size.map(["a"], checkpoint="sizes.db") == [20]
        assert len(agent.llm.requests) == requests


def test_a_checkpoint_holds_no_input_or_secret_and_leaves_other_files_alone():
    key = "sk-test-0000-1111-2222"
    results = desk(key, api_key=key).greet.map([("private words", "Dr")], checkpoint="done.db")
    assert results == [key]
    assert not re.search(rb"private words|sk-test", Path("done.db").read_bytes())
    Path("notes.txt").write_text("mine " * 100)
    with closing(sqlite3.connect("done.db")) as connection:
        connection.execute("PRAGMA user_version = 99")
    agent = desk()
    for name, message in [("notes.txt", "no checkpoint"), ("done.db", "version 99")]:
        with pytest.raises(NooaError, match=message):
            agent.ticket.map(["a"], checkpoint=name)
    assert Path("notes.txt").read_text() == "mine " * 100
    assert not agent.llm.requests


async def test_the_window_narrows_on_429_and_recovers():
    window, busy, seen = pacing.Window(16), 0, []

    async def send(room):
        nonlocal busy
        seen.append(busy := busy + 1)
        crowded = busy > room
        await asyncio.sleep(0.001)
        busy -= 1
        if crowded:
            raise TransientModelError("slow down", 429)

    async def refused(room):
        tries = [window.through(lambda: send(room)) for _ in range(300)]
        return sum(map(bool, await asyncio.gather(*tries, return_exceptions=True)))

    assert await refused(4) < 60
    assert window.width < 8
    assert await refused(99) == 0
    assert max(seen[-50:]) == 16


def test_limits_space_the_requests(monkeypatch):
    waits, clock = [], [1000.0]

    async def sleep(seconds):
        waits.append(seconds)
        clock[0] += seconds

    monkeypatch.setattr(pacing, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    monkeypatch.setattr(pacing, "asyncio", type("Loop", (), vars(asyncio) | {"sleep": sleep}))
    desk().ticket.map(list("abc"), requests_per_minute=30, concurrency=1)
    assert waits == [0, 2, 2]
    limits = pacing.Limits(None, 600)
    reserved = [
        asyncio.run(limits.reserve(*asks)) for asks in [(1, 100), (0, 50), (1, 10), (1, 10)]
    ]
    assert reserved == [0, 0, 15, 16]


@settings(max_examples=25)
@given(st.lists(st.sampled_from("abcde")), st.sets(st.sampled_from("abcde")), st.integers(1, 4))
def test_each_input_succeeds_once_whatever_fails(rows, failing, concurrency):
    ledger._unfinished.clear()
    first, second = desk(refusing(*failing)), desk()
    kept = first.ticket.map(rows, errors="keep", concurrency=concurrency)
    assert [isinstance(one, Failure) for one in kept] == [row in failing for row in rows]
    if failing & set(rows):
        assert [one.text for one in second.ticket.map(rows)] == rows
        assert sorted(asked(second)) == sorted(failing & set(rows))


values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 1) | st.just(1.0) | st.text("1,'", max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.tuples(inner),
    max_leaves=4,
)


@given(values, values)
def test_inputs_share_a_key_only_when_they_are_the_same(one, other):
    assert (spell(one) == spell(other)) == (repr(one) == repr(other))


def test_a_finished_call_is_forgotten_beside_an_unfinished_one():
    agent = desk(refusing("b"))
    agent.ticket.map(["a", "b"], errors="keep")
    agent.ticket.map(["new"])
    agent.ticket.map(["new", "a"])
    assert asked(agent) == ["a", "b", "new", "new"]


def test_another_or_a_deleted_checkpoint_starts_anew():
    agent = desk(refusing("b"))
    for name, times in [(None, 1), ("one.db", 1), ("one.db", 1), ("two.db", 2), (None, 2)]:
        agent.ticket.map(["a", "b"], errors="keep", checkpoint=name)
        assert asked(agent).count("a") == times
    Path("two.db").unlink()
    agent.ticket.map(["a", "b"], errors="keep", checkpoint="two.db")
    assert asked(agent).count("a") == 3


RULES = {"a": "Be brief."}


def test_a_template_is_watched_also_when_it_needs_earlier_statements(monkeypatch):
    class Ruled(Agent, llm=FakeLLMClient(itertools.repeat({"value": 1}))):
        _unit = "cm"

        @strategy(PredictStrategy())
        def size(self, text: str) -> int:
            """{RULES[clean]} Use {self._unit} for {self._last}."""
            clean = self._last = text.strip()  # noqa: F841
            ...

    def requests():
        agent.size.map(["a"], checkpoint="sizes.db")
        return len(agent.llm.requests)

    agent = Ruled()
    assert (requests(), requests()) == (1, 1)
    monkeypatch.setitem(RULES, "a", "Be thorough.")
    assert requests() == 2
    agent._unit = "m"
    assert requests() == 3


def test_two_servers_on_one_machine_are_two_models():
    method = desk().ticket
    clients = [get_llm_client("default", api_base=f"http://127.0.0.1:{n}/v1") for n in (1, 2)]
    one, other = (Keys(method, {}).recipe(method.outline({"llm": llm})) for llm in clients)
    assert one.model != other.model


def test_a_wrong_key_does_not_wait_for_the_rows_that_a_limit_holds_back(endpoint):
    endpoint.always = Http(401, "bad key")
    agent = Desk(llm=get_llm_client("scripted", api_base=endpoint.url))
    with pytest.raises(AuthenticationError):
        agent.ticket.map(list("abc"), requests_per_minute=12)
    assert len(endpoint.requests) == 1


def test_a_job_that_must_end_still_hands_over_what_was_paid_for():
    def broke(*texts):
        return desk(lambda b: AuthenticationError("no credit") if told(b) in texts else ticket(b))

    desk(refusing("b")).ticket.map(["b", "d"], errors="keep")
    agent = broke("b")
    with pytest.raises(AuthenticationError) as raised:
        agent.ticket.map(list("abcd"), concurrency=1)
    assert [type(one) for one in raised.value.results] == [Ticket, Failure, Failure, Ticket]
    assert asked(agent) == ["a", "b"]


def test_records_give_their_fields_also_to_one_parameter():
    @strategy(PredictStrategy())
    def echo(text: str, mark: str = "!") -> str: ...

    @strategy(PredictStrategy())
    def whole(text: dict) -> str: ...

    llm, rows = (
        FakeLLMClient(itertools.repeat("ok")),
        [{"text": "a", "mark": "?", "label": "giveaway"}],
    )
    echo.map(rows, llm=llm)
    assert "giveaway" not in str(llm.requests[0])
    assert (told(llm.requests[0]), told(llm.requests[0], "mark")) == ("a", "?")
    whole.map(rows, llm=llm)
    assert "giveaway" in str(llm.requests[1])


def test_whole_numbers_stay_exact_beside_none_in_columns():
    @strategy(PredictStrategy())
    def order(text: str) -> int | None: ...

    llm = FakeLLMClient([{"value": 2**53 + 1}, {"value": None}])
    assert order.map(["a", "b"], llm=llm).to_columns().order.tolist() == [2**53 + 1, None]


class Rules:
    def __init__(self, most):
        self.most, self.lock = most, threading.Lock()


def at_most(most):
    return lambda size: size <= most


@strategy(PredictStrategy())
def fits(text: str, rules: object) -> int: ...


@pytest.mark.parametrize("make", [Rules, at_most, lambda most: functools.partial(at_most(most))])
def test_a_checkpoint_reads_into_a_shared_argument_that_pickle_refuses(make):
    llm = FakeLLMClient({"value": n} for n in itertools.count())
    answers = [fits.map(["a"], rules=make(n), llm=llm, checkpoint="fits.db") for n in (1, 2, 1)]
    assert answers == [[0], [1], [0]]


def test_a_shared_connection_counts_only_as_itself_and_a_checkpoint_refuses_it():
    numbers = itertools.count()
    replies = itertools.repeat(
        lambda body: ModelError("refused", 400) if told(body) == "b" else {"value": next(numbers)}
    )
    llm = FakeLLMClient(replies)
    with closing(sqlite3.connect(":memory:")) as one, closing(sqlite3.connect(":memory:")) as other:
        runs = [fits.map("a b".split(), rules=c, llm=llm, errors="keep") for c in (one, other, one)]
        assert [results[0] for results in runs] == [0, 1, 0]
        with pytest.raises(ConfigError, match="share a Connection"):
            fits.map(["a"], rules=Rules(one), llm=llm, checkpoint="fits.db")
    assert not Path("fits.db").exists()


def test_a_checkpoint_notices_a_change_deep_in_a_field_that_code_reads():
    agent = desk(py("return_result(self.rates[number])"))
    agent.rates = list(range(5000))
    with closing(sqlite3.connect(":memory:")) as agent.connection:
        for rate, requests in [(7, 1), (7, 1), (8, 2)]:
            agent.rates[4000] = rate
            assert agent.double.map([4000], checkpoint="rates.db") == [rate]
            assert len(agent.llm.requests) == requests


def test_a_secret_that_json_escapes_stays_out_of_a_checkpoint(monkeypatch):
    @strategy()
    def look_up(text: str) -> str: ...

    monkeypatch.setenv("SHOP_PASSWORD", 'café"au"lait-0000')
    llm = FakeLLMClient([py("import os; return_result(os.environ['SHOP_PASSWORD'])")])
    assert look_up.map(["a"], llm=llm, checkpoint="done.db") == ['café"au"lait-0000']
    assert b"lait-0000" not in Path("done.db").read_bytes()


def test_half_a_surrogate_pair_in_a_reply_does_not_end_a_job():
    assert len(desk("cut \ud83d").greet.map([("a", "Dr")], checkpoint="done.db")) == 1

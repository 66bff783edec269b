import base64
import collections
import dataclasses
import datetime as dt
import enum
import json
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import py
from support.kernel import Kernel

from nooa_nb import (
    Agent,
    AgentConfig,
    Context,
    FakeLLMClient,
    Image,
    SerializationError,
    SnapshotNotFoundError,
    SQLiteStorageManager,
    StorageError,
    Task,
)
from nooa_nb.core.log import Turn
from nooa_nb.core.wire import Decoder, Encoder


class Size(enum.Enum):
    SMALL = 1


@dataclasses.dataclass(frozen=True)
class Line:
    item: str
    size: Size


class Order(pydantic.BaseModel):
    lines: list[Line]
    due: dt.date
    _note: str = ""


class Clerk(Agent):
    def reply(self, note: str) -> str:
        """Answer the note."""
        ...


def there_and_back(value):
    return Decoder().decode(json.loads(json.dumps(Encoder().encode(value), allow_nan=False)))


def prompts(agent):
    return [event.prompt for event in agent.events if isinstance(event, Task)]


def note(agent, text):
    agent._log.append(Turn((Task(text),)))


KEYS = st.none() | st.integers() | st.text() | st.binary() | st.dates() | st.uuids()
LEAVES = KEYS | st.floats() | st.decimals() | st.datetimes() | st.timedeltas()


@given(
    st.recursive(
        LEAVES,
        lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner),
        max_leaves=8,
    )
)
def test_plain_values_come_back_as_they_were(value):
    assert repr(there_and_back(value)) == repr(value)


def awkward_frames():
    days = pd.date_range("2031-03-29", periods=3, tz="Europe/Oslo", name="day")
    kinds = pd.DataFrame(
        {
            "count": pd.array([1, None, 3], "Int64"),
            "grade": pd.Categorical(["b", "a", None], ["b", "a", "z"], ordered=True),
            "mixed": [1, "one", [2, 3]],
            "gappy": pd.Series(["a", np.nan, None], dtype=object).to_numpy(),
            "text": ["x", "y", "é"],
            "bins": pd.cut([1, 5, 9], 2),
            "month": pd.period_range("2031-01", periods=3, freq="M"),
            "ratio": [np.nan, np.inf, 0.1],
        },
        index=days,
    )
    kinds.attrs["unit"] = "kg"
    labels = pd.DataFrame([[1, 2, 3, 4]], columns=["qty", "qty", 7, None])
    grouped = pd.DataFrame({"a": [1, 1], "b": ["x", "y"], "v": [1.0, 2.0]}).groupby(["a", "b"])
    types = {"tags": pa.list_(pa.int64()), "price": pa.decimal128(5, 2), "name": pa.string()}
    row = {"tags": [[1], None], "price": [Decimal("1.5"), None], "name": ["a", None]}
    backed = pa.table(row, pa.schema(types)).to_pandas(types_mapper=pd.ArrowDtype)
    backed.index = pd.timedelta_range(dt.timedelta(1), periods=2)
    return [
        backed,
        kinds,
        labels,
        grouped.agg(["min", "max"]),
        kinds.iloc[:0],
        pd.DataFrame(index=[5, 6]),
    ]


@pytest.mark.both_stacks
@pytest.mark.parametrize("frame", awkward_frames())
def test_tables_keep_their_labels_and_types(frame):
    back = there_and_back(frame)
    pd.testing.assert_frame_equal(back, frame)
    assert back.attrs == frame.attrs


@pytest.mark.both_stacks
@pytest.mark.parametrize(
    "step", [pd.DateOffset(months=1), pd.offsets.CustomBusinessDay(holidays=["2031-01-16"])]
)
def test_an_index_whose_step_has_no_name_keeps_its_dates(step):
    series = pd.Series([1, 2, 3], pd.date_range("2031-01-15", periods=3, freq=step))
    pd.testing.assert_series_equal(there_and_back(series), series, check_freq=False)


def test_a_table_is_left_out_only_for_a_real_password():
    agent, storage = Clerk(), SQLiteStorageManager("a.db")
    agent.sites = pd.DataFrame({"site": ["http://shop:8080"], "mail": ["ann@example.com"]})
    agent.sources = pd.DataFrame({"source": ["postgres://ann:test-0000@db"]})
    storage.save_snapshot(agent)
    assert storage.snapshots()[0].left_out == {"sources": "holds a secret"}


def test_a_task_with_a_picture_is_stored_without_it():
    dot = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")
    Clerk(storage=SQLiteStorageManager("a.db")).events.add(
        Task("Look.", media=(Image.from_bytes(dot),))
    )
    assert list(Clerk(storage=SQLiteStorageManager("a.db")).events) == [Task("Look.")]


def test_a_snapshot_brings_back_fields_context_and_history():
    order = Order(lines=[Line("pen", Size.SMALL)], due=dt.date(2031, 5, 9))
    order._note = "fragile"
    fields = {
        "order": order,
        "_seen": {("a", 1)},
        "tally": collections.defaultdict(int, a=Decimal("1.10")),
        "when": dt.datetime(2031, 10, 26, 2, 30, tzinfo=ZoneInfo("Europe/Oslo")),
        "stamp": pd.Timestamp("2031-01-01 00:00:00.000000001"),
        "weights": np.arange(3, dtype="float32"),
        "prices": pd.Series([1.5], index=["pen"], name="price"),
        "table": pl.DataFrame({"a": [1]}),
    }
    first = Clerk(llm=FakeLLMClient([py("return_result('Hello, Ann.')")]))
    vars(first).update(fields)
    first.context.update(rule="Be brief.", fixed=Context("Open at 9.", prefix=True))
    first.reply("I am Ann.")
    snapshot = SQLiteStorageManager("a.db").save_snapshot(first, strict=True)

    second = Clerk(llm=FakeLLMClient(["Ann."]))
    SQLiteStorageManager("a.db").restore_snapshot(snapshot, second)

    assert {name: repr(vars(second)[name]) for name in fields} == {
        name: repr(value) for name, value in fields.items()
    }
    assert second.order == order
    assert second.context == first.context
    assert list(second.events) == list(first.events)
    second.reply("Who am I?")
    assert "Hello, Ann." in str(second.llm.requests[0]["messages"])


def test_what_cannot_be_stored_is_named(capsys):
    agent, storage = Clerk(), SQLiteStorageManager("a.db")
    agent.lock, agent.kept, agent.api_key = threading.Lock(), 1, "test-key-0000"
    agent.table = pd.DataFrame({"note": ["it is test-key-0000"]})
    agent.words = np.array(["test-key-0000"])
    agent.loop = []
    agent.loop.append(agent.loop)
    agent.context["now"] = Context(expr="open('ran', 'w')")
    with pytest.raises(SerializationError, match="lock holds a lock"):
        storage.save_snapshot(agent, strict=True)
    assert storage.snapshots() == []

    storage.save_snapshot(agent)
    names = {"lock", "api_key", "table", "words", "loop", "context['now']"}
    assert storage.snapshots()[0].left_out.keys() == names
    said = capsys.readouterr().err
    assert all(name in said for name in names)
    assert b"test-key-0000" not in Path("a.db").read_bytes()

    other = Clerk()
    other.api_key = "test-key-1111"
    assert storage.restore_latest_snapshot(other)
    assert (other.kept, other.api_key, other.context) == (1, "test-key-1111", {})
    said = capsys.readouterr().err
    assert "lock" in said
    assert "api_key" not in said


def test_a_failed_restore_changes_nothing(monkeypatch):
    agent, storage = Clerk(), SQLiteStorageManager("a.db")
    assert not storage.restore_latest_snapshot(agent)
    with pytest.raises(SnapshotNotFoundError):
        storage.restore_snapshot("nope", agent)
    agent.number, agent.line = 1, Line("pen", Size.SMALL)
    snapshot = storage.save_snapshot(agent)
    agent.number = 2
    monkeypatch.setitem(globals(), "Line", subprocess.Popen)
    with pytest.raises(SerializationError, match=r"line.*not data"):
        storage.restore_snapshot(snapshot, agent)
    assert agent.number == 2


def test_history_lives_in_the_file_and_a_restore_loses_none_of_it():
    storage = SQLiteStorageManager("a.db")
    agent = Clerk(llm=FakeLLMClient(["One.", "Two."]), storage=storage)
    agent.reply("first")
    storage.save_snapshot(agent)
    agent.reply("second")

    again = Clerk(storage=SQLiteStorageManager("a.db"))
    assert list(again.events) == list(agent.events)
    assert not prompts(Clerk(storage=SQLiteStorageManager("a.db", name="other")))
    storage.restore_latest_snapshot(again)
    assert len(prompts(Clerk(storage=storage))) == 1
    before = storage.snapshots()[-1]
    assert before.automatic
    storage.restore_snapshot(before.id, again)
    assert list(Clerk(storage=storage).events) == list(agent.events)


def test_a_configured_agent_is_kept_under_its_name():
    storage = SQLiteStorageManager("a.db")
    agent = Agent(config=AgentConfig(name="calc"), llm=FakeLLMClient(["5"]), storage=storage)
    agent.run("2+3?")
    storage.save_snapshot(agent, strict=True)
    assert prompts(Agent(config=AgentConfig(name="calc"), storage=storage)) == ["2+3?"]
    assert prompts(Agent(config=AgentConfig(name="other"), storage=storage)) == []


def test_what_is_deleted_leaves_the_file():
    storage = SQLiteStorageManager("a.db")
    agent = Clerk(storage=storage)
    note(agent, "a private matter")
    snapshot = storage.save_snapshot(agent)
    agent._log.clear()
    assert b"a private matter" in Path("a.db").read_bytes()
    storage.delete_snapshot(snapshot)
    assert b"a private matter" not in Path("a.db").read_bytes()


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 2), st.integers(0, 3)), max_size=6))
def test_the_file_follows_any_rewriting_of_the_history(edits):
    storage = SQLiteStorageManager(":memory:")
    agent = Clerk(storage=storage)
    for number, (place, removed, added) in enumerate(edits):
        turns = list(agent._log.turns)
        turns[place : place + removed] = [Turn((Task(f"{number}.{n}"),)) for n in range(added)]
        agent._log.rewrite(turns)
    assert prompts(Clerk(storage=storage)) == prompts(agent)


# Dies by SIGKILL inside a transaction that has already spilled pages into the file.
KILLED_MID_WRITE = """
import os, signal
from nooa_nb import Agent, SQLiteStorageManager, Task
from nooa_nb.agents import storage
from nooa_nb.core.log import Turn
agent = Agent()
agent.big = "x" * 20_000_000
agent._log.append(Turn((Task("never"),)))
storage._insert_turn = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
SQLiteStorageManager("a.db").save_snapshot(agent)
"""


def test_a_process_killed_during_a_write_leaves_the_file_whole():
    agent = Agent(storage=SQLiteStorageManager("a.db"))
    agent.number = 7
    note(agent, "kept")
    SQLiteStorageManager("a.db").save_snapshot(agent)

    assert subprocess.run([sys.executable, "-c", KILLED_MID_WRITE]).returncode == -9
    assert Path("a.db").stat().st_size > 1_000_000

    storage = SQLiteStorageManager("a.db")
    again = Agent(storage=storage)
    assert len(storage.snapshots()) == 1
    assert storage.restore_latest_snapshot(again)
    assert (again.number, prompts(again)) == (7, ["kept"])


def run_sql(statement):
    with closing(sqlite3.connect("a.db")) as connection, connection:
        connection.execute(statement)


def replace_bytes(change):
    Path("a.db").write_bytes(change(Path("a.db").read_bytes()))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: run_sql("PRAGMA user_version = 2"), "format version 2"),
        (lambda: run_sql("PRAGMA application_id = 0"), "is no nooa_nb storage file"),
        (lambda: replace_bytes(lambda data: data[: len(data) // 2]), "damaged"),
        (lambda: replace_bytes(lambda data: data[:4096] + bytes(4096) + data[8192:]), "damaged"),
        (lambda: replace_bytes(lambda data: data.replace(b"owes 500", b"owes 900")), "checksum"),
        (lambda: replace_bytes(lambda _: b"region,total\nnorth,3\n"), "damaged"),
        (lambda: replace_bytes(lambda _: b"\n"), "damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_refused_and_left_untouched(spoil, message):
    note(Clerk(storage=SQLiteStorageManager("a.db")), "Ann owes 500")
    spoil()
    before = Path("a.db").read_bytes()
    with pytest.raises(StorageError, match=message):
        Clerk(storage=SQLiteStorageManager("a.db"))
    assert Path("a.db").read_bytes() == before


WRITE_MANY = """
from nooa_nb import Agent, MemoryManager, SQLiteStorageManager, Task
agent = Agent(storage=(storage := SQLiteStorageManager("shared.db")))
memory = MemoryManager()
for n in range(15):
    agent.event_manager.add(Task(f"{who} {n}"))
    storage.save_snapshot(agent)
    memory.remember(f"{who} counted to {n}")
"""


def test_two_kernels_share_files_and_a_conversation_outlasts_a_kernel(kernel, endpoint, tmp_path):
    endpoint.script("Noted: the tax rate is 19%.", "19%.")
    kernel.run("%%agent\nOur tax rate is 19%.")
    assert "Saved 1 turn" in kernel.run("%agent save 'my chats/one.db'").text
    assert "There is no file" in kernel.attempt("%agent load typo.db").error
    assert not Path("typo.db").exists()

    other = Kernel(tmp_path, LLM_MODEL="scripted", LLM_BASE_URL=endpoint.url)
    try:
        other.run("%load_ext nooa_nb\n%agent load my chats/one.db")
        other.run("%%agent\nWhat is our tax rate?")
        assert "Noted: the tax rate is 19%." in str(endpoint.requests[-1]["messages"])

        other.client.execute(f"who = 'left'{WRITE_MANY}")  # returns at once
        kernel.run(f"who = 'right'{WRITE_MANY}")
        assert other.value("memory.count()") == kernel.value("memory.count()") == 30
        assert kernel.value("memory.recall('left counted to 7')[0].content") == "left counted to 7"
    finally:
        other.close()
    storage = SQLiteStorageManager("shared.db")
    written = prompts(Agent(storage=storage))
    for who in ("left", "right"):
        assert [text for text in written if who in text] == [f"{who} {n}" for n in range(15)]
    assert len(storage.snapshots()) == 30


def test_what_map_returned_and_broken_text_are_stored():
    clerk, storage = Clerk(llm=FakeLLMClient(["Hi"] * 3)), SQLiteStorageManager("desk.db")
    clerk.listed = clerk.reply.map(["a"])
    clerk.column = clerk.reply.map(pd.Series(["b"], index=[7]))
    clerk.polar = clerk.reply.map(pl.Series(["c"]))
    clerk.cut = "half \ud83d"
    storage.restore_snapshot(storage.save_snapshot(clerk, strict=True), later := Clerk())
    assert (later.listed, later.column.to_dict()) == (["Hi"], {7: "Hi"})
    assert (later.polar.to_list(), later.cut) == (["Hi"], "half \ud83d")

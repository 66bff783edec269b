import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import last_message, py

from nooa_nb import (
    Agent,
    ConfigError,
    FakeLLMClient,
    ForgetPolicy,
    MemoryConfig,
    MemoryManager,
    MemoryToolsMixin,
    MemoryType,
    ReflectionPolicy,
    StorageError,
    ValidationError,
)

PARAPHRASES = {
    "Which food makes her sick?": "Dana is allergic to peanuts.",
    "When do we get our salary?": "Wages are paid on the last Friday of each month.",
    "What currency are sales in?": "Revenue figures are reported as euros.",
    "How should charts look?": "Plots must use a colourblind palette.",
    "Where can I leave my car?": "Visitor parking is behind the warehouse.",
    "Is the DB copied somewhere safe?": "Postgres backups run nightly to cold storage.",
}


class Helper(MemoryToolsMixin, Agent):
    def reply(self, note: str) -> str:
        """Answer the note."""
        ...


def run_sql(statement, *values):
    with closing(sqlite3.connect("agent_memory.db")) as connection, connection:
        return connection.execute(statement, values).fetchall()


@pytest.mark.both_stacks
def test_paraphrases_are_found_that_keyword_search_misses():
    from nooa_nb.tools.memory.wording import keywords

    memory = MemoryManager()
    for fact in PARAPHRASES.values():
        memory.remember(fact)
    for question, fact in PARAPHRASES.items():
        assert not run_sql(
            "SELECT 1 FROM words WHERE words MATCH ?", " OR ".join(keywords(question))
        )
        assert [found.content for found in memory.recall(question, 1)] == [fact]
    assert memory.recall("Prove that there are infinitely many primes") == []


def test_exact_codes_are_found_among_near_twins():
    memory = MemoryManager()
    for number in range(48210, 48230):
        memory.remember(f"Ticket ZX{number} is about a late delivery.")
    assert all(f"ZX{n} " in memory.recall(f"ZX{n}", 1)[0].content for n in range(48210, 48230))


@settings(max_examples=30)
@given(st.text() | st.sampled_from(['" OR *', "NEAR(a b)", "content: x", "\ud800", "a\x00b"]))
def test_any_text_is_only_text(text):
    memory = MemoryManager(MemoryConfig(path=":memory:"))
    kept = memory.remember(f"note {text}")
    memory.recall(text)
    assert [found.id for found in memory.recall(f"note {text}")] == [kept]


def test_a_repeat_reinforces_and_a_different_fact_is_never_merged():
    memory = MemoryManager(MemoryConfig(reflection=ReflectionPolicy(merge_threshold=0.85)))
    first = memory.remember("The budget is 500 euros.")
    assert memory.remember("the budget is  500 euros") == first
    assert memory.get(first).reinforcement_count == 1
    different = [
        "The budget is 900 euros.",
        "The budget is -500 euros.",
        "The budget is not 500 euros.",
        "Ann reports to Bob.",
        "Bob reports to Ann.",
    ]
    for fact in different:
        memory.remember(fact)
    newest = memory.remember("Our budget is 500 euros.")

    report = memory.reflect()

    assert [(gone.id, kept.id) for gone, kept in report.merges] == [(first, newest)]
    assert {m.content for m in memory.memories()} == {*different, "Our budget is 500 euros."}
    assert memory.get(newest).reinforcement_count == 2


def test_facts_that_differ_in_a_mark_are_both_kept():
    memory = MemoryManager()
    facts = ["Split on ';'", "Split on ','", "Keep a != b", "Keep a = b", "Cut at .5", "Cut at 5"]
    for fact in facts:
        memory.remember(fact)
    memory.reflect()
    assert [found.content for found in memory.memories()] == facts[::-1]


def test_what_was_stated_last_is_the_newest_in_the_prompt():
    agent = Helper(llm=FakeLLMClient(["Euros."]))
    memory = MemoryManager.install(agent)
    _, dollars, _ = (memory.remember(f"Sales are in {unit}.") for unit in ("EUR", "USD", "EUR"))
    agent.reply("What currency are sales in?")
    assert memory.recall_for_context().endswith("USD.\n- Sales are in EUR.")
    memory.edit(dollars, "Sales are in JPY.")
    assert memory.recall_for_context().endswith("EUR.\n- Sales are in JPY.")


def test_merging_keeps_a_wording_that_differs():
    memory = MemoryManager()
    memory.remember("Orders ship before invoices are sent.")
    memory.remember("Orders ship after invoices are sent.")
    assert memory.reflect().merged == 1
    assert [found.content for found in memory.recall("When do orders ship?")] == [
        "Orders ship after invoices are sent. (Earlier: Orders ship before invoices are sent.)"
    ]


def test_only_what_is_stale_is_pruned():
    memory = MemoryManager()
    stale = memory.remember("The printer is out of toner.")
    memory.remember("Dana is allergic to peanuts.")
    memory.remember("Never drop the orders table.", importance=1)
    run_sql("UPDATE memories SET created = created - ?1, accessed = accessed - ?1", 200 * 86400)
    memory.recall("peanuts", 1)
    patient = MemoryConfig(forget=ForgetPolicy(prune_min_age_hours=365 * 24))
    assert MemoryManager(patient).prune() == []
    assert [gone.id for gone in memory.reflect().forgotten] == [stale]
    assert memory.count() == 2


def test_edits_and_deletions_reach_another_reader():
    memory, other = MemoryManager(), MemoryManager()
    key = memory.remember("The office is in Oslo.", type="episode")
    assert other.recall("office")[0].type is MemoryType.EPISODE
    memory.edit(key, "The office is in Bergen.")
    assert [(m.id, m.content) for m in other.recall("office")] == [
        (key, "The office is in Bergen.")
    ]
    assert memory.forget(key)
    assert not memory.forget(key)
    assert other.recall("office") == []


def test_an_agent_remembers_and_another_is_reminded(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "test-key-0000")
    code = "self.remember('Dana is allergic to peanuts. ' + 'test-key-' + '0000')"
    first = Helper(llm=FakeLLMClient([py(code), "Noted."]))
    MemoryManager.install(first)
    first.reply("Keep in mind Dana's allergy.")
    assert "remember(text" in first.llm.requests[0]["messages"][0]["content"]
    assert b"test-key-0000" not in Path("agent_memory.db").read_bytes()

    second = Helper(llm=FakeLLMClient(["Nuts.", "No idea."]))
    memory = MemoryManager.install(second)
    second.reply("Which food makes Dana sick?")
    assert "allergic to peanuts" in last_message(second.llm.requests)
    assert memory.recall_for_context().endswith(":\n- Dana is allergic to peanuts. [secret]")
    memory.uninstall()
    second.reply("Which food makes Dana sick?")
    assert "peanuts" not in str(second.llm.requests[-1])


def test_bad_input_is_refused():
    memory = MemoryManager()
    for text, kind in [(" ", "info"), ("x" * 10_001, "info"), ("fine", "gossip")]:
        with pytest.raises(ValidationError):
            memory.remember(text, kind)
    with pytest.raises(ConfigError, match=r"MemoryManager\.install"):
        Helper().recall("x")
    with pytest.raises(ConfigError, match="turned off"):
        MemoryManager.install(Helper(), MemoryConfig(enabled=False)).remember("x")
    run_sql("UPDATE embedder SET name = 'another'")
    with pytest.raises(StorageError, match="embedder another"):
        MemoryManager()


@pytest.mark.parametrize("message", ["format version 2", "damaged"])
def test_a_newer_or_damaged_file_is_left_untouched(message):
    MemoryManager().remember("The office is in Oslo.")
    path = Path("agent_memory.db")
    if message == "damaged":
        path.write_bytes(path.read_bytes()[:9000])
    else:
        run_sql("PRAGMA user_version = 2")
    before = path.read_bytes()
    with pytest.raises(StorageError, match=message):
        MemoryManager()
    assert path.read_bytes() == before


KILLED_MID_EDIT = """
import os, signal
from nooa_nb import MemoryManager
memory = MemoryManager()
def spill_and_die(connection, *_):
    connection.execute("INSERT INTO embedder VALUES (zeroblob(20000000))")
    os.kill(os.getpid(), signal.SIGKILL)
memory._store.insert = spill_and_die  # the old text is deleted by now
memory.edit(memory.memories()[0].id, "The office is in Bergen.")
"""


def test_a_process_killed_during_a_write_leaves_the_memory_whole():
    MemoryManager().remember("The office is in Oslo.")
    assert subprocess.run([sys.executable, "-c", KILLED_MID_EDIT]).returncode == -9
    assert Path("agent_memory.db").stat().st_size > 1_000_000
    assert [m.content for m in MemoryManager().recall("Oslo")] == ["The office is in Oslo."]


def test_the_notebook_remembers(kernel, endpoint):
    assert "Memory is off" in kernel.attempt("%agent memory").error
    kernel.run("%agent memory on")
    endpoint.script(
        py("self.remember('Revenue figures are reported as euros.')"), "Noted.", "Euros."
    )
    kernel.run("%%agent\nRemember our unit.")
    kernel.run("%agent reset")
    kernel.run("%%agent\nWhat currency are sales in?")
    assert "reported as euros" in last_message(endpoint.requests)

    key = kernel.run("%agent memory").text.partition("]")[0][1:]
    kernel.run(f"%agent memory edit {key} Revenue is in yen.")
    assert "in yen" in kernel.run("%agent memory find currency of sales").text
    kernel.run(f"%agent memory forget {key}")
    assert "0 of 0" in kernel.run("%agent memory").text
    kernel.run("%agent memory off")
    assert "remember" not in kernel.run("%agent prompt").text


def test_an_agent_can_hold_its_manager_as_a_field():
    helper = Helper(llm=FakeLLMClient(["Noted."]))
    helper.memory = MemoryManager.install(helper)
    assert helper.reply("Hello") == "Noted."

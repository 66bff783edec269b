import asyncio
import inspect
import subprocess
import sys
import textwrap
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import last_message, py

from nooa_nb import (
    Agent,
    CodeActConfig,
    CodeActStrategy,
    ConfigError,
    Context,
    FakeLLMClient,
    GenerationError,
    PredictConfig,
    PredictStrategy,
    doc,
    hidden,
    print_prompt,
    set_default_model,
    spec,
    strategy,
)
from nooa_nb.agents.methods import Generated
from nooa_nb.agents.templates import fill

RATE = 3
counter = 0
with hidden:
    ANSWER_SHEET = "all B"
SALARY: Annotated[int, hidden] = 99


@hidden
def fire_everyone(): ...


class Clerk(Agent):
    """You staff the {self.desk} desk."""

    desk = "library"
    pin: Annotated[int, hidden] = 4711
    _diary = "private"

    def fine(self, days: int) -> float:
        """What a late book costs."""
        print("counting")
        return days * 0.5

    def bump(self):
        global counter
        counter += 1
        return counter

    @hidden
    def open_safe(self):
        return "gold"

    def work(self, item=None):
        """Work."""
        ...

    async def reply(self, note: str) -> str:
        """Answer {note.upper()} in {{braces}}, {len(note) * RATE:03}."""
        ...

    @strategy(PredictStrategy())
    def guess(self, text: str) -> int:
        """Guess."""
        ...


def clerk(*responses):
    return Clerk(llm=FakeLLMClient(responses))


async def test_name_docstring_and_arguments_form_the_task():
    agent = clerk(py("print(self.fine(4))"), "Pay 2.")
    assert await agent.reply("late {x}") == "Pay 2."
    system, task = (message["content"] for message in agent.llm.requests[0]["messages"])
    assert system.startswith("You staff the library desk.")
    assert "def fine(days: int) -> float  # What a late book costs." in system
    assert "Answer LATE {X} in {braces}, 024." in task
    assert last_message(agent.llm.requests) == "counting\n2.0"


def test_methods_look_like_what_they_were_written_as():
    assert inspect.iscoroutinefunction(clerk().reply)
    assert not inspect.iscoroutinefunction(clerk().work)
    assert str(inspect.signature(clerk().guess)) == "(text: str) -> int"
    with pytest.raises(TypeError, match=r"guess.*text"):
        clerk().guess()


BODIES = {
    "...": True, "'doc'\n...": True, "x = 1\n...": True, "if self:\n    x = 1\n...": True,
    "for x in []:\n    pass\n...  # why": True, "pass": False, "'doc'": False, "return": False,
    "return None": False, "f()": False, "x=1": False, "foo": False, "return ...": False,
    "try:\n    f()\nexcept KeyError:\n    ...": False, "if self:\n    ...": False, "...\nreturn 1": False,
}  # fmt: skip


@pytest.mark.parametrize("keyword", ["def", "async def"])
@pytest.mark.parametrize("with_source", [True, False])
@pytest.mark.parametrize(("body", "generated"), BODIES.items())
def test_only_a_closing_ellipsis_makes_a_generated_method(
    tmp_path, keyword, with_source, body, generated
):
    source = f"class A(Agent):\n    {keyword} m(self):\n{textwrap.indent(body, ' ' * 8)}\n"
    (path := tmp_path / "a.py").write_text(source)
    exec(
        compile(source, str(path) if with_source else "<string>", "exec"), names := {"Agent": Agent}
    )
    assert isinstance(names["A"].m, Generated) is generated


def test_a_generator_cannot_be_generated():
    with pytest.raises(TypeError, match="yields"):

        class Bad(Agent):
            def each(self):
                yield 1
                ...


def test_mixins_overrides_and_the_nearest_docstring():
    class Counts:
        def count(self) -> int: ...

    class Base(Agent, ABC):
        """Base persona."""

        @abstractmethod
        def must(self): ...

    @dataclass
    class Child(Counts, Base):
        size: int = 2

        def must(self):
            return "plain"

    set_default_model(model := FakeLLMClient([py("return_result(self.size)")]))
    assert (Child(5).count(), Child().must()) == (5, "plain")
    assert model.requests[0]["messages"][0]["content"].startswith("Base persona.")


def test_which_model_wins():
    def named(name):
        return FakeLLMClient([name] * 9)

    class Plain(Agent):
        def who(self) -> str: ...

    class Chosen(Plain, llm=named("class")):
        other = named("attribute")

        @strategy(llm=named("method"))
        def fixed(self) -> str: ...
        @strategy(llm=lambda self: self.other)
        def looked_up(self) -> str: ...
        def echo(self, llm: str) -> str: ...
        def child(self):
            return Plain()

    class Heir(Chosen):
        pass

    set_default_model(named("default"))
    agent = Chosen(llm=named("instance"))
    assert [Plain().who(), Heir().who(), agent.who(), agent.child().who()] == [
        "default",
        "class",
        "instance",
        "instance",
    ]
    assert [agent.fixed(), agent.looked_up(), agent.fixed(llm=named("call"))] == [
        "method",
        "attribute",
        "call",
    ]
    assert agent.echo(llm="just text") == "instance"


def test_codeact_remembers_and_predict_does_not():
    agent = clerk("one", '{"value": 1}', "two", "three")
    agent.work("first-item")
    agent.guess("riddle")
    agent.work()
    Clerk(llm=agent.llm).work()
    _, predicted, second, other_instance = map(str, agent.llm.requests)
    assert "first-item" in second
    assert "riddle" not in second
    assert "first-item" not in predicted + other_instance


def test_predict_remembers_when_built_to():
    class Chat(Agent, llm=FakeLLMClient(["a", "b"])):
        @strategy(PredictStrategy(history=True, config=PredictConfig(temperature=0, max_tokens=9)))
        def say(self, text: str) -> str: ...

    chat = Chat()
    assert (chat.say("early"), chat.say("late")) == ("a", "b")
    request = chat.llm.requests[1]
    assert "early" in str(request)
    assert (request["temperature"], request["max_tokens"], "tools" in request) == (0, 9, False)


async def test_concurrent_calls_run_in_parallel_and_do_not_see_each_other():
    meet = py("await self.gate.wait()\nreturn_result(note)")
    agent = clerk(meet, meet, "later")
    agent.gate = asyncio.Barrier(2)
    assert await asyncio.gather(agent.reply("left"), agent.reply("right")) == ["left", "right"]
    await agent.reply("third")
    assert "left" not in str(agent.llm.requests[1])
    assert [m["role"] for m in agent.llm.requests[2]["messages"][1:]] == [
        *["user", "assistant", "tool"] * 2,
        "user",
    ]


def test_hidden_things_are_not_shown_and_hidden_globals_are_out_of_scope():
    agent = clerk(py("print(doc(self))"), py("ANSWER_SHEET"), py("return_result(self.open_safe())"))
    assert agent.work() == "gold"
    assert "NameError" in last_message(agent.llm.requests)
    shown = str(agent.llm.requests[:2])
    assert "desk: str = 'library'" in shown
    for secret in (
        "pin",
        "_diary",
        "open_safe",
        "ANSWER_SHEET",
        "SALARY",
        "fire_everyone",
        "events",
    ):
        assert secret not in shown
    spec(agent, "events", hidden=False)
    assert "events" in doc(agent)
    assert "events" not in doc(clerk())


def test_scope_is_a_functions(monkeypatch):
    monkeypatch.setitem(globals(), "counter", 0)
    items = []
    agent = clerk(
        py("RATE = 100\nitem.append(RATE)\nself.bump()\nitem.append(counter)"),
        py("global counter\ncounter += 10\nitem.append(self.bump())\nreturn_result(RATE)"),
        py("return_result(RATE)"),
    )
    assert (agent.work(items), agent.work()) == (100, 3)
    assert (items, RATE, counter) == ([100, 1, 12], 3, 12)


def test_names_resolve_as_in_a_cell():
    code = """import math; k = 3
class Box:
    size = k * RATE
    def area(self): return math.pi * k
big = len(item.query('a > @k and a > @RATE'))
return_result([(lambda: math.floor(k))(), sum(k for _ in 'ab'), int(Box().area()), Box.size, big])"""
    assert clerk(py(code)).work(pd.DataFrame({"a": [1, 5]})) == [3, 6, 9, 9, 1]


@pytest.mark.parametrize("blocking", [True, False])
async def test_statements_before_the_ellipsis_run_first(blocking):
    class Prefilled(Agent, llm=FakeLLMClient([py("return_result(doubled + 1)")])):
        def now(self, n: int) -> int | None:
            """Add one to {doubled}."""
            if n <= 0:
                return n or None
            doubled = n * 2  # noqa: F841
            ...

        async def later(self, n: int) -> int | None:
            """Add one to {doubled}."""
            if n <= 0:
                return n or None
            doubled = await asyncio.sleep(0, n * 2)  # noqa: F841
            ...

    agent = Prefilled()
    results = [agent.now(n) if blocking else await agent.later(n) for n in (-1, 0, 4)]
    assert results == [-1, None, 9]
    assert "Add one to 8." in last_message(agent.llm.requests)


def test_code_can_use_sub_agents_and_its_own_generated_functions():
    helpers = '''
@strategy(PredictStrategy())
async def size(word: str) -> int:
    """Letters in {word}."""
    ...
sizes = await asyncio.gather(size("a"), size("bb"))
return_result([sizes, await Clerk().reply("x"), self.guess("y")])'''
    agent = clerk(py(helpers), "1", "2", "child", "7")
    assert agent.work() == [[1, 2], "child", 7]


def test_endless_delegation_has_a_limit():
    model = FakeLLMClient([py("return_result(self.work())")] * 10 + ["gave up"] * 10)
    assert Clerk(llm=model).work() == "gave up"
    assert "nested 10 deep" in last_message(model.requests)


def test_limits_end_in_generation_errors():
    class Short(Agent):
        @strategy(CodeActStrategy(config=CodeActConfig(max_iterations=3, max_retries=1)))
        def count(self) -> int: ...

    with pytest.raises(GenerationError, match=r"3 steps.*max_iterations"):
        Short(llm=FakeLLMClient([py("1"), py("2"), py("3")])).count()
    with pytest.raises(GenerationError, match=r"2 tries"):
        Short(llm=FakeLLMClient([py("return_result('a')"), py("return_result('b')")])).count()
    with pytest.raises(ConfigError, match="cell_timeout"):
        CodeActConfig(cell_timeout=float("inf"))


def test_a_repeated_step_is_not_applied_twice():
    items = []
    clerk(py("item.append(1)"), py("item.append(1)"), "Done.").work(items)
    assert items == [1]


def test_context_blocks():
    class Aware(Clerk):
        @strategy(context={"tone": "dry", "dropped": None})
        def go(self): ...

    agent = Aware(llm=FakeLLMClient([py("self.desk = 'bank'"), "ok"]))
    agent.context = {
        "now": Context(expr="self.desk * 2"),
        "dropped": "gone",
        "rules": Context("be kind", prefix=True),
    }
    agent.go()
    first, second = (request["messages"][0]["content"] for request in agent.llm.requests)
    assert first.index("be kind") < first.index("dry") < first.index("librarylibrary")
    assert "bankbank" in second
    assert "gone" not in first


async def test_print_prompt_sends_nothing(capsys):
    agent = clerk("ok")
    await print_prompt(agent.reply, note="hi")
    printed = capsys.readouterr().out
    assert not agent.llm.requests
    await agent.reply("hi")
    assert all(message["content"] in printed for message in agent.llm.requests[0]["messages"])


def test_predict_gets_its_arguments_whole_or_refuses():
    agent = clerk("1", "2")
    agent.guess("x" * 50_000 + "needle")
    agent.guess(pd.DataFrame({"n": range(3000)}))
    assert "needle" in last_message(agent.llm.requests[:1])
    assert "\n1500\n" in last_message(agent.llm.requests)
    with pytest.raises(ConfigError, match="CodeActStrategy"):
        agent.guess(pd.Series(range(3_000_000)))


@pytest.mark.parametrize("template", ["{missing}", 'as {"a": 1}', "open {"])
def test_a_bad_template_names_the_escape(template):
    with pytest.raises(ConfigError, match=r"write \{\{"):
        fill(template, {}, {}, "the docstring")


@given(st.text(st.sampled_from("{}a:!'\"\\é")), st.text())
def test_escaped_text_and_filled_values_come_through(text, value):
    escaped = text.replace("{", "{{").replace("}", "}}")
    assert (
        fill(escaped + "{ {'k': v}['k'] }" + escaped, {}, {"v": value}, "") == text + value + text
    )


def test_a_script_and_its_imported_module(endpoint, route, tmp_path):
    (tmp_path / "team.py").write_text(
        "from __future__ import annotations\nfrom dataclasses import dataclass\nfrom nooa_nb import Agent\n"
        "class Adder(Agent):\n    def add(self, n) -> Sum: ...\n    async def soon(self) -> int: ...\n"
        "@dataclass\nclass Sum:\n    total: int\nBASE = 40\n"
    )
    script = (
        "import asyncio, nooa_nb, team\n"
        f"adder = team.Adder(llm=nooa_nb.get_llm_client('m', api_base={endpoint.url!r}, route={route!r}))\n"
        "print(adder.add(2), asyncio.run(adder.soon()))"
    )
    endpoint.script(py("print('quiet'); return_result(total=BASE + n)"), py("return_result(1)"))
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert (done.stdout, done.stderr) == ("Sum(total=42) 1\n", "")


def test_forked_workers_make_calls_after_their_parent_has(endpoint):
    endpoint.always = "Hello."
    script = f"""import multiprocessing
from nooa_nb import Agent, get_llm_client
class Greeter(Agent, llm=get_llm_client("scripted", api_base={endpoint.url!r})):
    def greet(self) -> str: ...
def work(_):
    return {{Greeter().greet() for _ in range(10)}}
before = work(0)
with multiprocessing.get_context("fork").Pool(3) as pool:
    print(before.union(*pool.map_async(work, range(6)).get(60), work(0)))"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=90
    )
    assert (done.stdout, len(endpoint.requests)) == ("{'Hello.'}\n", 80), done.stderr


def test_importing_prints_loads_and_patches_nothing():
    script = """import builtins, signal, sys, threading
state = lambda: (sys.stdout, builtins.input, signal.getsignal(signal.SIGINT), threading.active_count())
before = state()
import nooa_nb
assert not {"asyncio", "pydantic"} & set(sys.modules)
from nooa_nb import *
assert state() == before and not {"litellm", "IPython", "pandas", "aiohttp"} & set(sys.modules)"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")

import json
import logging
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import last_message, py
from support.configured import agent_with, call, results, told
from support.web import Site

import nooa_nb as nb
from nooa_nb import Agent, FakeLLMClient, HookResult, Message, Middleware, Reply, Task, ToolResult
from nooa_nb.core.log import EventLog, Turn
from nooa_nb.middleware.messages import paired


def echo(text: str) -> str:
    return text


def said(request):
    return [message["content"] for message in request["messages"]]


def test_hooks_run_in_order_and_their_errors_are_only_logged(caplog):
    order = []

    class Noting(Middleware):
        def __init__(self, name):
            for when in ("before", "after"):
                for what in ("agent", "model", "tool"):
                    note = f"{name}.{when}_{what}"
                    setattr(self, f"{when}_{what}", lambda given, note=note: order.append(note))

    agent = agent_with(
        call("echo", text="x"), "ok", tools=[echo], middlewares=[Noting("a"), Noting("b")]
    )
    agent.config.before_model_hooks = [lambda given: 1 / 0]
    assert agent.run("Go") == "ok"
    model = "a.before_model b.before_model b.after_model a.after_model"
    tool = "a.before_tool b.before_tool b.after_tool a.after_tool"
    assert (
        " ".join(order)
        == f"a.before_agent b.before_agent {model} {tool} {model} b.after_agent a.after_agent"
    )
    assert "ZeroDivisionError" in caplog.text


def test_hooks_change_messages_calls_inputs_outputs_and_the_response():
    class Changing(Middleware):
        def before_agent(self, given):
            return HookResult.with_modifications(
                messages=[*given.messages, Message("user", "Hurry.")]
            )

        async def after_model(self, given):
            if given.original_response == "early":
                messages = [*given.messages, Message("user", "Check it.")]
                return HookResult.with_modifications(force_continue=True, messages=messages)
            del given.parsed_response.tool_calls[1:]
            return HookResult.with_modifications(parsed_response=given.parsed_response)

        def before_tool(self, given):
            return HookResult.with_modifications(
                tool_input={"text": given.tool_input["text"] + "1"}
            )

        def after_tool(self, given):
            return HookResult.with_modifications(
                tool_output={"result": given.tool_output["result"] + "2"}
            )

        def after_agent(self, given):
            return HookResult.with_modifications(
                agent_response=f"{given.agent_response} {given.stop_reason}"
            )

    both = [call("echo", text="a"), call("echo", text="b")]
    agent = agent_with(both, "early", "late", tools=[echo], middlewares=[Changing()])
    assert agent.run("Go") == "late success"
    assert said(agent.llm.requests[-1]) == ["Go\n\nHurry.", None, "a12", "early", "Check it."]


def test_a_hook_that_trims_messages_leaves_a_valid_request_and_the_log_whole():
    def trim(given):
        return HookResult.with_modifications(messages=given.messages[:1] + given.messages[1:][-3:])

    calls = [call("echo", text=text) for text in "abc"]
    agent = agent_with(*calls, "ok", tools=[echo], before_model_hooks=[trim])
    agent.run("Go")
    assert said(agent.llm.requests[-1]) == ["Go", None, "c"]
    assert len(agent.events.query(type="ToolResult")) == 3


def test_wrappers_retry_alter_and_skip_whether_plain_or_async():
    class Outer(Middleware):
        def wrap_model_call(self, params, call_next):
            params.api_params["seed"] = 1
            try:
                return call_next(params)
            except nb.ModelError:
                return call_next(params)

        def wrap_tool_call(self, params, call_next):
            return f"<{call_next(params)['result']}>"

        def stream_chunk(self, chunk, params):
            return nb.TextDelta(chunk.text.upper())

    class Inner(Middleware):
        async def wrap_tool_call(self, params, call_next):
            return (
                {"result": "kept"} if params.tool_input["text"] == "b" else await call_next(params)
            )

    replies = nb.ModelError("no"), call("echo", text="a"), call("echo", text="b"), "ok"
    agent, seen = agent_with(*replies, tools=[echo], middlewares=[Outer(), Inner()]), []
    assert agent.run("Go", event_handlers=[seen.append]) == "OK"
    assert nb.TextDelta("OK") in seen
    assert (results(agent.llm.requests), agent.llm.requests[-1]["seed"]) == (["<a>", "<kept>"], 1)


def test_long_output_goes_to_a_file_and_calls_are_logged(caplog):
    caplog.set_level(logging.INFO)
    whole = "\n".join(map(str, range(50_000)))
    middlewares = [
        nb.LoggingMiddleware(tool_logger="mine"),
        nb.LongToolOutputMiddleware(head_lines=2, tail_lines=1),
    ]
    (text,) = told([nb.Tool("big", "", {}, lambda: whole)], call("big"), middlewares=middlewares)
    assert re.fullmatch(r"0\n1\n\n\[.*\]\n49999", text)
    assert Path(re.search(r"\S+\.txt", text)[0]).read_text() == whole
    assert [record.name for record in caplog.records if "big({})" in record.message] == ["mine"]


def test_middleware_also_goes_around_a_class_agent():
    class Clerk(Agent):
        def work(self) -> str: ...

    llm = FakeLLMClient([py("print('x' * 500)"), "ok"])
    Clerk(
        llm=llm, middlewares=[nb.RuntimeEnvironmentMiddleware(), nb.LongToolOutputMiddleware(100)]
    ).work()
    assert f"Working directory: {Path.cwd()}" in said(llm.requests[0])[0]
    assert "are in the file" in last_message(llm.requests)


def _long_run(middleware):
    calls = [call("big", n=n) for n in range(8)]
    big = nb.Tool("big", "", {}, lambda n: str(n) * 900)
    agent = agent_with(*calls, "ok", tools=[big], middlewares=[middleware], max_context_tokens=2000)
    assert agent.run("The task.") == "ok"
    assert all(len(event.text) == 900 for event in agent.events.query(type=ToolResult))
    return agent.llm.requests


def test_compaction_clears_old_results_in_the_request_only():
    sent = results(_long_run(nb.ContextCompactionMiddleware(keep_iterations=2)))
    assert (len(sent), "cleared" in sent[0], sent[-2:]) == (8, True, ["6" * 900, "7" * 900])


def test_a_summary_is_made_once_and_the_task_stays():
    writer = FakeLLMClient(["First.", "Second."])
    compaction = nb.ContextCompactionMiddleware(None, True, 0.75, "llm_summary", 1, writer)
    requests = _long_run(compaction)
    assert "0" * 900 in last_message(writer.requests[:1])
    assert len(writer.requests) == 1
    assert said(requests[-1])[0].endswith("First.\n\nThe task.")
    assert results(requests) == [str(n) * 900 for n in range(4, 8)]


def test_the_token_budget_summarizer_serves_class_agents_and_forgets_with_them():
    class Clerk(Agent):
        def note(self, text: str) -> str: ...

    clerk = Clerk(llm=(llm := FakeLLMClient(["a" * 3000, "They said a.", "b", "c"])))
    nb.TokenBudgetSummarizer.install(clerk, config=nb.TokenBudgetConfig(800, preserve_recent=1))
    assert [clerk.note("1")[0], clerk.note("2")] == ["a", "b"]
    assert ("They said a." in str(llm.requests[2]), "aaa" in str(llm.requests[2])) == (True, False)
    clerk.events.clear()
    clerk.note("3")
    assert "They said" not in str(llm.requests[3])


def test_events_can_be_queried_added_and_collapsed():
    agent = agent_with(call("echo", text="needle"), "ok", "next", tools=[echo])
    agent.run("Go")
    assert agent.event_manager.add(Task(prompt="A note.")) == "6"
    assert agent.events.query(query="NEEDLE", limit=1) == [agent.events["3"]]
    assert agent.events.collapse("1", "2", "It echoed.") == "1..3"
    assert [tag for tag, _ in agent.events.items()] == ["1..3", "4", "5", "6"]
    agent.run("More")
    assert ("It echoed." in str(agent.llm.requests[-1]), results(agent.llm.requests)) == (True, [])
    assert agent.events["3"].text == "needle"


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), max_size=4))
def test_any_collapse_keeps_calls_with_their_results_and_tags_distinct(ranges):
    log = EventLog()
    for _ in range(3):
        calls = (call("a"), call("b"))
        log.append(
            Turn((Task("t"), Reply(calls=calls), *(ToolResult(c.id, c.name, "r") for c in calls)))
        )
    for ends in ranges:
        tags = [tag for tag, _ in log.items()]
        first, last = sorted(end % len(tags) for end in ends)
        assert log[log.collapse(tags[first], tags[last], "s")] in list(log)
        assert paired(list(log)) == list(log)
        assert len(dict(log.items())) == len(log)


def test_tracers_see_runs_requests_tools_and_sub_agents():
    tracer, helper = nb.InMemoryTracer(), agent_with(name="helper").config
    delegate = call("Agent", sub_agent_name="helper", message="Look.")
    agent_with(delegate, "Found.", "Done.", sub_agents={"helper": helper}, tracers=[tracer]).run(
        "Go"
    )
    (root,) = json.loads(json.dumps(tracer.dump_traces()))
    assert [span["type"] for span in root["children"]] == ["LLM", "TOOL", "LLM"]
    (sub,) = root["children"][1]["children"]
    assert (sub["type"], sub["outputs"], root["outputs"]) == (
        "SUB_AGENT",
        {"response": "Found."},
        {"response": "Done."},
    )


def test_langfuse_gets_opentelemetry_spans():
    service = pytest.importorskip("opentelemetry.proto.collector.trace.v1.trace_service_pb2")
    with Site() as site:
        site.page("/api/public/otel/v1/traces", b"")
        tracer = nb.LangfuseTracer("pk", "test-key-0004", site.url, tags=["t"])
        agent_with("Done.", tracers=[tracer]).run("Go")
        tracer.flush()
    ((_, headers, body),) = site.asked
    request, run = (
        service.ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0].spans
    )
    assert (run.name, request.parent_span_id) == ("tester", run.span_id)
    assert headers["Authorization"] == "Basic cGs6dGVzdC1rZXktMDAwNA=="

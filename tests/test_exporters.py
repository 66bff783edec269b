import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from support import py

from nooa_nb import (
    Agent,
    ConfigError,
    FakeLLMClient,
    GenerationError,
    enable_atif,
    enable_tracing,
    exporters,
    flush_traces,
    get_llm_client,
    set_session,
)
from nooa_nb.traces import destinations, export
from nooa_nb.traces.stored import StoredIndex


@pytest.fixture(autouse=True)
def _nothing_exports_afterwards():
    yield
    enable_tracing([])
    enable_atif(None)
    set_session(None)


class Clerk(Agent):
    """You staff a desk."""

    def count(self, note: str) -> int:
        """Count the words."""
        ...


def one_run():
    return Clerk(llm=FakeLLMClient(["Two.", py("1 / 0"), py("return_result(2)")])).count(
        "two words"
    )


def test_jsonl_writes_each_message_once_and_only_inside_its_folder():
    enable_tracing(exporters=[exporters.jsonl("out")])
    set_session("../night shift")
    one_run()
    assert flush_traces()
    [path] = Path().rglob("*.jsonl")
    assert path.parent == Path("out")
    assert path.stat().st_mode & 0o077 == 0
    assert path.read_text().count("You staff a desk.") == 1
    [run] = StoredIndex("out").view({})["runs"]
    assert (run["session"], run["spans"], run["errors"]) == ("../night shift", 6, 1)

    path.unlink()  # a user tidies up while the kernel lives on
    one_run()
    assert flush_traces()
    assert "You staff a desk." in path.read_text()


def test_an_exporter_that_fails_or_stalls_harms_no_run_and_no_other(capsys, monkeypatch):
    release = threading.Event()

    class Stalls:
        def export(self, records):
            release.wait(60)

    class Fails:
        def export(self, records):
            raise OSError("disk full")

    enable_tracing([Stalls(), Fails(), exporters.jsonl("out")])
    assert one_run() == 2
    assert flush_traces(timeout=0.5) is False
    said = capsys.readouterr().err
    assert "OSError: disk full" in said
    assert "still at work" in said

    monkeypatch.setattr(export, "MAX_WAITING", 1)
    assert one_run() == 2
    release.set()
    assert flush_traces() is False
    assert "lost 6 spans: it cannot keep up" in capsys.readouterr().err
    assert StoredIndex("out").view({})["runs"][-1]["spans"] == 6


def test_wrong_settings_are_refused():
    Path("taken").touch()
    with pytest.raises(ConfigError, match="cannot hold traces"):
        exporters.jsonl("taken")
    with pytest.raises(ConfigError, match="is no exporter"):
        enable_tracing([exporters.jsonl])
    with pytest.raises(ConfigError, match="http://"):
        exporters.otlp("localhost:4318")


@pytest.fixture
def receiver():
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path == "/v1/traces":
                for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                    server.spans += [span for scope in resource.scope_spans for span in scope.spans]
            self.send_response(200 if self.path == "/v1/traces" else 404)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.spans, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def attributes(span):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in span.attributes}


@pytest.mark.both_stacks
def test_otlp_follows_the_genai_conventions(receiver, endpoint):
    enable_tracing([exporters.otlp(receiver.url)])
    set_session("demo")
    endpoint.script(py("1 / 0"), py("return_result(2)"))
    Clerk(llm=get_llm_client("scripted", api_base=endpoint.url)).count("two words")
    assert flush_traces()

    chat, failed, _, _, run = receiver.spans
    assert [s.name for s in (chat, failed, run)] == [
        "chat scripted",
        "execute_tool execute_python",
        "invoke_agent Clerk.count",
    ]
    assert {(s.trace_id, s.parent_span_id) for s in receiver.spans[:4]} == {
        (run.trace_id, run.span_id)
    }
    assert run.start_time_unix_nano <= chat.start_time_unix_nano < chat.end_time_unix_nano
    assert failed.status.code == failed.status.STATUS_CODE_ERROR
    assert attributes(failed)["error.type"] == "ZeroDivisionError"
    said = attributes(chat)
    assert (said["gen_ai.usage.input_tokens"], said["gen_ai.conversation.id"]) == (100, "demo")
    assert [m["role"] for m in json.loads(said["gen_ai.input.messages"])] == ["system", "user"]
    assert json.loads(said["gen_ai.output.messages"])[0]["parts"][0]["arguments"] == {
        "code": "1 / 0"
    }


def test_otlp_can_leave_content_out_and_reports_a_refusal(receiver, capsys):
    enable_tracing(
        [exporters.otlp(receiver.url, content=False), exporters.otlp(f"{receiver.url}/wrong")]
    )
    one_run()
    assert flush_traces() is False
    assert "lost 6 spans" in capsys.readouterr().err
    assert len(receiver.spans) == 6
    assert not any(
        word in str(receiver.spans) for word in ("two words", "1 / 0", "division by zero")
    )


def write_trajectories():
    enable_atif(output_dir="atif")
    set_session("monday")
    one_run()
    assert flush_traces()
    with pytest.raises(GenerationError):
        Clerk(llm=FakeLLMClient([])).count("none")
    assert flush_traces()
    return json.loads(Path("atif/Clerk/monday.json").read_text())


def test_atif_holds_a_session_of_runs(monkeypatch):
    steps = write_trajectories()["steps"]
    first, second = (
        ["system", "user", "agent", "user", "agent", "agent"],
        ["system", "user", "system"],
    )
    assert [step["source"] for step in steps] == first + second
    assert "ZeroDivisionError" in steps[4]["observation"]["results"][0]["content"]
    assert steps[5]["extra"]["result"] == "2"

    monkeypatch.setattr(destinations, "MOST_STEPS_IN_A_FILE", 9)
    one_run()
    assert flush_traces()
    assert len(json.loads(Path("atif/Clerk/monday.2.json").read_text())["steps"]) == 6


@pytest.mark.needs_py312
def test_atif_passes_harbors_own_model():
    from harbor.models.trajectories import Trajectory

    trajectory = Trajectory.model_validate(write_trajectories())
    assert trajectory.steps[4].tool_calls[0].arguments == {"code": "1 / 0"}
    assert trajectory.final_metrics.total_steps == 9

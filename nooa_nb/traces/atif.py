"""Runs as a trajectory in ATIF, the Agent Trajectory Interchange Format that Harbor reads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from nooa_nb import __version__
from nooa_nb.core.events import Json

SCHEMA_VERSION = "ATIF-v1.6"
_USAGE = ("prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd")


def trajectory(records: Iterable[Json], name: str, session_id: str) -> Json:
    """One trajectory of all the runs among `records`, in the order in which they began."""
    spans = sorted(records, key=lambda span: span["start"])
    children = defaultdict(list)
    for span in spans:
        children[span["parent"]].append(span)
    steps = [s for run in spans if run["kind"] == "run" for s in steps_of(run, children[run["id"]])]
    return of_steps(steps, name, session_id)


def of_steps(steps: list[Json], name: str, session_id: str) -> Json:
    metrics = [step["metrics"] for step in steps if "metrics" in step]
    totals = {
        f"total_{key}": sum(each[key] for each in metrics)
        for key in _USAGE
        if all(key in each for each in metrics)
    }
    model = next((step["model_name"] for step in steps if "model_name" in step), None)
    return {
        "schema_version": SCHEMA_VERSION,
        "session_id": session_id,
        "agent": {"name": name, "version": __version__, "model_name": model},
        "steps": [step | {"step_id": number} for number, step in enumerate(steps, 1)],
        "final_metrics": totals | {"total_steps": len(steps)},
    }


def steps_of(run: Json, children: list[Json]) -> list[Json]:
    """`children` are the run's requests and tool calls, in order."""
    extra = {"run": run["name"], "span_id": run["id"], "trace_id": run["trace_id"]}
    steps: list[Json] = []

    def add(source: str, message: str, at: float, **more: object) -> None:
        time = datetime.fromtimestamp(at, UTC).isoformat()
        steps.append(
            {"source": source, "message": message, "timestamp": time, "extra": extra, **more}
        )

    sent: Json = next((c["detail"]["request"] for c in children if "request" in c["detail"]), {})
    for message in sent.get("messages", ())[:1]:
        if message["role"] == "system":
            add("system", str(message["content"]), run["start"])
    for task in _events(run, "task"):
        add("user", _words(task), run["start"])
    feedback = _events(run, "feedback")
    for child in children:
        for reply in _events(child, "reply"):
            add("agent", reply.get("text", ""), child["start"], **_reply_fields(child, reply))
            was_acted_on = reply.get("calls") and not reply.get("cut_short")
            if not was_acted_on and (sent_back := next(feedback, None)):
                add("user", sent_back.get("text", ""), child["end"] or child["start"])
        for result in _events(child, "result"):
            _observe(steps, result)
    if run.get("error"):
        add("system", run["error"], run["end"] or run["start"])
    elif steps:
        for answer in _events(run, "answer"):
            steps[-1]["extra"] = extra | {"result": answer.get("text", "")}
    return steps


def _observe(steps: list[Json], result: Json) -> None:
    for step in reversed(steps):
        if any(
            call["tool_call_id"] == result.get("call_id") for call in step.get("tool_calls", ())
        ):
            seen = {"source_call_id": result["call_id"], "content": _words(result)}
            step.setdefault("observation", {"results": []})["results"].append(seen)
            return


def _reply_fields(request: Json, reply: Json) -> Json:
    fields = {
        "model_name": request["name"],
        "reasoning_content": reply.get("reasoning"),
        "metrics": {k: n for k, n in zip(_USAGE, request["usage"], strict=True) if n is not None},
        "tool_calls": [
            {"tool_call_id": c["id"], "function_name": c["name"], "arguments": c["arguments"]}
            for c in reply.get("calls", ())
        ],
    }
    return {name: value for name, value in fields.items() if value}


def _events(span: Json, kind: str) -> Iterator[Json]:
    return (event[kind] for event in span["detail"]["events"] if kind in event)


def _words(event: Json) -> str:
    labels = [media["label"] for media in event.get("media", ())]
    return "\n\n".join(filter(None, [event.get("context"), event.get("text"), *labels]))

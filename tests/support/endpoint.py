"""A scripted model behind a real OpenAI-style HTTP endpoint on loopback."""

import json
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from nooa_nb.models.fake import scripted_choice

USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


@dataclass
class Http:
    """A raw response. `body` is text, or the message of an OpenAI-shaped error."""

    status: int
    body: str = "failed"
    headers: dict = field(default_factory=dict)


@dataclass
class Chunks:
    """A stream of these deltas; an Event among them is waited for. With no `finish`, it is cut."""

    deltas: list
    finish: str | None = "stop"


class Hang:
    """No answer until the test ends."""


class Endpoint:
    """`script` takes what FakeLLMClient does, and the classes above. `always` serves the rest."""

    def __init__(self):
        self.replies = deque()
        self.always = Http(400, "the test scripted no more replies")
        self.requests, self.headers, self.times = [], [], []
        self.closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.endpoint = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def script(self, *replies):
        self.replies.extend(replies)

    def reset(self):
        self.replies.clear()
        self.always = Http(400, "the test scripted no more replies")
        self.requests, self.headers, self.times = [], [], []

    def wait_for_requests(self, number):
        deadline = time.monotonic() + 60
        while len(self.requests) < number:
            assert time.monotonic() < deadline, "the request never came"
            time.sleep(0.01)

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, client_address):
        """Clients hang up on purpose in these tests."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        endpoint = self.server.endpoint
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.endswith("/v1/chat/completions"):
            return self._send(Http(404, "Not Found"))
        endpoint.headers.append({name.title(): value for name, value in self.headers.items()})
        endpoint.times.append(time.monotonic())
        endpoint.requests.append(body)
        reply = endpoint.always
        with suppress(IndexError):
            reply = endpoint.replies.popleft()
        if problem := _malformed(body["messages"]):
            reply = Http(400, problem)
        if callable(reply):
            reply = reply(body)
        if isinstance(reply, Hang):
            endpoint.closing.wait(120)
        elif isinstance(reply, Http):
            self._send(reply)
        elif isinstance(reply, Chunks):
            self._stream(reply)
        elif body.get("stream"):
            choice = scripted_choice(reply, body)
            self._stream(Chunks(list(_deltas(choice["message"])), choice["finish_reason"]))
        else:
            whole = {**_envelope(""), "choices": [scripted_choice(reply, body)], "usage": USAGE}
            self._send(Http(200, json.dumps(whole)))

    def _send(self, reply):
        text = reply.body if reply.status == 200 else json.dumps({"error": {"message": reply.body}})
        self.send_response(reply.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(text.encode())}
        for name, value in (headers | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def _stream(self, reply):
        def send(**fields):
            self.wfile.write(f"data: {json.dumps({**_envelope('.chunk'), **fields})}\n\n".encode())

        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Connection", "close")
        self.end_headers()
        for delta in reply.deltas:
            if isinstance(delta, threading.Event):
                delta.wait(60)
            else:
                send(choices=[{"index": 0, "delta": delta, "finish_reason": None}])
        if reply.finish:
            send(choices=[{"index": 0, "delta": {}, "finish_reason": reply.finish}])
            send(choices=[], usage=USAGE)
            self.wfile.write(b"data: [DONE]\n\n")


def _envelope(kind):
    return {"id": "reply", "object": f"chat.completion{kind}", "created": 1, "model": "scripted"}


def _deltas(message):
    text = message.get("content") or ""
    for start in range(0, len(text), 7):
        yield {"content": text[start : start + 7]}
    for index, call in enumerate(message.get("tool_calls", ())):
        arguments = call["function"]["arguments"]
        yield {
            "tool_calls": [
                {**call, "index": index, "function": {**call["function"], "arguments": ""}}
            ]
        }
        for start in range(0, len(arguments), 16):
            yield {
                "tool_calls": [
                    {"index": index, "function": {"arguments": arguments[start : start + 16]}}
                ]
            }


def _malformed(messages):
    """What a real provider refuses."""
    unanswered = set()
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in unanswered:
                return "a result answers no call"
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            return "a call has no result"
        elif not message.get("content") and not message.get("tool_calls"):
            return "an empty message"
        unanswered |= {call["id"] for call in message.get("tool_calls", ())}
    return "a call has no result" if unanswered else None

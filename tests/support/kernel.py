"""A real kernel, driven as a front end drives it."""

import ast
import os
import queue
import time
from contextlib import suppress
from dataclasses import dataclass, field

from jupyter_client import KernelManager


@dataclass
class Ran:
    """What a cell left: its outputs as a notebook would save them, and each state they went through."""

    outputs: list = field(default_factory=list)
    history: list = field(default_factory=list)
    questions: list = field(default_factory=list)
    payload: list = field(default_factory=list)
    error: str = ""

    @property
    def text(self):
        return "\n".join(output.get("text/plain", "") for output in self.outputs)

    @property
    def html(self):
        return "\n".join(output.get("text/html", "") for output in self.outputs)


class Kernel:
    def __init__(self, cwd, **env):
        self.manager = KernelManager(kernel_name="python3")
        self.manager.start_kernel(cwd=str(cwd), env={**os.environ, **env})
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(120)

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)

    def run(self, code, **options):
        """Run a cell that must succeed."""
        ran = self.attempt(code, **options)
        assert not ran.error, ran.error
        return ran

    def value(self, expression):
        return ast.literal_eval(self.run(f"print(repr(({expression})))").text)

    def attempt(self, code, answers=None, cell_id=None, stop_when=None, watch=None, seconds=90):
        """Run a cell. `answers` are typed at its prompts; Stop is pressed once `stop_when(ran)`."""
        content = {"code": code, "silent": False, "store_history": True, "user_expressions": {}}
        content |= {"allow_stdin": answers is not None, "stop_on_error": False}
        request = self.client.session.msg("execute_request", content, metadata={"cellId": cell_id})
        self.client.shell_channel.send(request)
        ran, places, answers = Ran(), {}, list(answers or ())
        deadline = time.monotonic() + seconds
        while True:
            assert time.monotonic() < deadline, f"the cell never ended: {ran}"
            if watch:
                watch(ran)
            if stop_when and stop_when(ran):
                stop_when = None
                self.manager.interrupt_kernel()
            with suppress(queue.Empty):
                ran.questions.append(self.client.get_stdin_msg(timeout=0)["content"]["prompt"])
                if answers:
                    answer = answers.pop(0)
                    self.client.input(answer() if callable(answer) else answer)
            try:
                message = self.client.get_iopub_msg(timeout=0.02)
            except queue.Empty:
                continue
            if message["parent_header"].get("msg_id") == request["header"]["msg_id"]:
                if message["content"].get("execution_state") == "idle":
                    ran.payload = self._reply_to(request).get("payload", [])
                    return ran
                _take(ran, places, message["msg_type"], message["content"])

    def _reply_to(self, request):
        """A slow start leaves spare replies on the channel."""
        while True:
            reply = self.client.get_shell_msg(timeout=30)
            if reply["parent_header"].get("msg_id") == request["header"]["msg_id"]:
                return reply["content"]


def _take(ran, places, kind, content):
    display_id = content.get("transient", {}).get("display_id")
    if kind == "error":
        ran.error = "\n".join(content["traceback"])
    elif kind == "stream":
        ran.outputs.append({"text/plain": content["text"]})
    elif kind == "update_display_data" and display_id in places:
        ran.outputs[places[display_id]] = content["data"]
    elif kind in ("display_data", "execute_result"):
        places[display_id] = len(ran.outputs)
        ran.outputs.append(content["data"])
    ran.history.append(ran.text)

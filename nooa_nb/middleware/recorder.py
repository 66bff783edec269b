"""Serving recorded replies, and recording those of the runs that succeed."""

import difflib
import json
import threading
from collections.abc import Awaitable, Callable
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakSet

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json, Reply, ToolCall
from nooa_nb.core.paths import short_path
from nooa_nb.core.protocols import Interceptor, Model, Request
from nooa_nb.core.run import Run
from nooa_nb.core.secrets import mask_data
from nooa_nb.core.spans import current_span
from nooa_nb.core.text import keep_ends
from nooa_nb.middleware.costs import Spent, add_spending
from nooa_nb.middleware.matching import Asked
from nooa_nb.middleware.replay import ReplayMissError
from nooa_nb.middleware.replay_file import Call, Entry, ReplayFile, Said
from nooa_nb.models.client import LLMClient

_LONGEST_DIFF = 3_000


class Recorder(Interceptor):
    def __init__(self, path: Path, strict: bool) -> None:
        path = path.expanduser().absolute()
        if strict and not path.exists():
            raise ConfigError(f"There is no replay file {path}. Record it first, without strict.")
        self.strict = strict
        self.file = ReplayFile(path, read_only=strict)
        self.file.refresh()
        self._lock = threading.Lock()
        # Replies of the runs still under way: by run, and by key for those that ask the same.
        self._used: dict[Run, list[Entry]] = {}
        self._unsaved: dict[str, list[Entry]] = {}
        self._stand_ins: WeakSet[Model] = WeakSet()

    def __str__(self) -> str:
        number = sum(map(len, self.file.entries.values()))
        mode = "a miss is an error" if self.strict else "new ones are added"
        replies = f"{number:,} {'reply' if number == 1 else 'replies'}"
        return f"Replay: {short_path(self.file.path)} has {replies}; {mode}."

    def stand_in_for(self, model: Model) -> Model:
        """What a run attaches depends on its model, so one that stands in takes the same media."""
        if not isinstance(model, LLMClient):
            return model
        kinds = self.file.media_inputs.get("" if model.is_fallback else model.model)
        if not kinds or model.media_inputs:
            return model
        twin = copy(model)
        twin.settings = replace(model.settings, media_inputs=kinds)
        self._stand_ins.add(twin)
        return twin

    async def around_run(self, run: Run, proceed: Callable[[], Awaitable[None]]) -> None:
        used = self._used[run] = []
        try:
            await proceed()
            if used:
                with self._lock:
                    self.file.append(used)
        except Exception:
            # A caller that gets over this failure must meet it again when it is replayed.
            if run.parent in self._used:
                self._used[run.parent] += used
                used = []
            raise
        finally:
            del self._used[run]
            for entry in used:
                self._unsaved.pop(entry.key, None)

    async def around_request(
        self, run: Run, request: Request, proceed: Callable[[Request], Awaitable[Reply]]
    ) -> Reply:
        asked, fresh = Asked(request), None
        if (entry := self._find(run, asked)) is None:
            has_media = any(getattr(event, "media", ()) for event in request.events)
            if self.strict or (has_media and run.model in self._stand_ins):
                raise ReplayMissError(self._why_missed(run, asked))
            self.file.check_writable()
            fresh = await proceed(request)
            # Of equal requests in flight the first reply serves all, as it will on replay.
            if (entry := self._find(run, asked)) is None:
                entry = _entry(run.model, asked, fresh)
                self._unsaved.setdefault(asked.key, []).append(entry)
                self._used[run].append(entry)
                return fresh
        if fresh is None:
            add_spending(entry.model, Spent(replayed=1))
            if span := current_span.get():
                span.attributes["replayed"] = True
        return _reply(entry, asked, fresh or Reply())

    def _find(self, run: Run, asked: Asked) -> Entry | None:
        with self._lock:
            self.file.refresh()
        for entry in self.file.entries.get(asked.key, ()):
            if _may_speak_for(entry, run.model):
                return entry
        for entry in self._unsaved.get(asked.key, ()):
            if _may_speak_for(entry, run.model):
                self._used[run].append(entry)
                return entry
        return None

    def _why_missed(self, run: Run, asked: Asked) -> str:
        opening = f"{short_path(self.file.path)} has no reply for this request of {run.name}."
        closing = "To record it, run it once with its model and without strict mode."
        if same := self.file.entries.get(asked.key):
            then = f"{same[0].model} {same[0].settings or ''}".strip()
            now = f"{run.model.model} {_settings(run.model) or ''}".strip()
            return f"{opening} It was recorded with {then}, and now asks {now}. {closing}"
        lines = asked.summary().splitlines()
        wanted = set(lines)
        nearest = min(
            (entries[0].request.splitlines() for entries in self.file.entries.values()),
            key=lambda recorded: sum(map(len, wanted.symmetric_difference(recorded))),
            default=[],
        )
        diff = "\n".join(difflib.unified_diff(nearest, lines, "recorded", "now", lineterm="", n=2))
        shown = keep_ends(diff, _LONGEST_DIFF) or "Only spaces at the ends of lines differ."
        return f"{opening} {closing}\n{shown}"


def _settings(model: Model) -> Json:
    params = getattr(getattr(model, "settings", None), "params", {})
    kept = {name: value for name, value in params.items() if name != "extra_headers"}
    return dict(mask_data(json.loads(json.dumps(kept, default=repr))))


def _may_speak_for(entry: Entry, model: Model) -> bool:
    """Where the recording is replayed, its alias or its default model may not be set up."""
    if getattr(model, "is_fallback", False) or entry.alias == model.model:
        return True
    return entry.model == model.model and entry.settings == _settings(model)


def _entry(model: Model, asked: Asked, reply: Reply) -> Entry:
    said = Said(
        text=reply.text,
        calls=[
            Call(id=c.id, name=c.name, arguments=c.arguments, problem=c.problem)
            for c in reply.calls
        ],
        cut_short=reply.cut_short,
        reasoning=reply.reasoning,
        logprobs=list(reply.logprobs),
        provider_fields=reply.provider_fields,
    )
    return Entry(
        key=asked.key,
        model=model.model,
        alias=getattr(model, "alias", ""),
        settings=_settings(model),
        media_inputs=list(getattr(model, "media_inputs", ())),
        request=mask_data(asked.summary()),
        reply=_each_text(mask_data(said.model_dump()), asked.without_paths),
    )


def _reply(entry: Entry, asked: Asked, paid: Reply) -> Reply:
    said = _each_text(entry.reply.model_dump(), asked.with_paths)
    said["calls"] = tuple(ToolCall(**call) for call in said["calls"])
    said["logprobs"] = tuple(said["logprobs"])
    return Reply(**said, model=entry.model, usage=paid.usage)


def _each_text(data: Any, change: Callable[[str], str]) -> Any:
    return json.loads(change(json.dumps(data)))

"""Where spans can go: a folder of JSON lines, an OTLP receiver, or ATIF trajectories."""

import json
import os
import re
import time
from collections import OrderedDict, defaultdict
from pathlib import Path

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json
from nooa_nb.core.saving import locked, replace_file
from nooa_nb.traces import atif
from nooa_nb.traces.export import Exporter, export_to
from nooa_nb.traces.files import LineWriter, encode, private

MOST_STEPS_IN_A_FILE = 1_000
_MOST_OPEN = 10_000
_SESSIONS_REMEMBERED = 16


class exporters:  # noqa: N801
    """The exporters that `enable_tracing` takes."""

    @staticmethod
    def jsonl(folder: str | os.PathLike[str] = "traces") -> Exporter:
        """A file for each session and process in `folder`, which `trace(folder)` browses."""
        return _Jsonl(_folder(folder))

    @staticmethod
    def otlp(
        url: str | None = None, headers: dict[str, str] | None = None, content: bool = True
    ) -> Exporter:
        """OpenTelemetry over HTTP. With `content=False`, no prompt, code or output is sent."""
        try:
            from nooa_nb.traces.otlp import Otlp
        except ImportError:
            raise ConfigError("OTLP needs an extra: pip install 'nooa_nb[otlp]'") from None
        return Otlp(url, headers, content)


def enable_atif(output_dir: str | os.PathLike[str] | None = "logs/atif") -> None:
    """Write later runs to `<output_dir>/<Class>/<session>.json`. None turns that off."""
    export_to("atif", [] if output_dir is None else [_Atif(_folder(output_dir))])


class _Jsonl:
    takes_open = True

    def __init__(self, folder: Path) -> None:
        self._folder, self._stamp = folder, _stamp()
        self._writers: OrderedDict[Path, LineWriter] = OrderedDict()

    def __repr__(self) -> str:
        return f"exporters.jsonl({str(self._folder)!r})"

    def export(self, records: list[Json]) -> None:
        sessions = defaultdict(list)
        for record in records:
            sessions[record.get("session", "")].append(record)
        self._folder.mkdir(parents=True, exist_ok=True)
        for session, group in sessions.items():
            name = f"{_file_name(session or 'trace')}-{self._stamp}-{os.getpid()}.jsonl"
            self._append(self._folder / name, group)

    def _append(self, path: Path, records: list[Json]) -> None:
        # Put back only after success: a failed write may have left out parts, or half a line.
        writer = self._writers.pop(path, None)
        with open(path, "ab", opener=private) as file:
            if writer is None or not file.tell():
                writer = LineWriter()
                file.write(b"\n" if file.tell() else b"")
            file.writelines(writer.lines(records))
        self._writers[path] = writer
        if len(self._writers) > _SESSIONS_REMEMBERED:
            self._writers.popitem(last=False)


class _Atif:
    def __init__(self, folder: Path) -> None:
        self._folder, self._stamp = folder, _stamp()
        self._children: dict[str, list[Json]] = {}
        self._first_with_room: dict[Path, int] = {}

    def __repr__(self) -> str:
        return f"enable_atif({str(self._folder)!r})"

    def export(self, records: list[Json]) -> None:
        new_steps: dict[tuple[str, str], list[Json]] = defaultdict(list)
        for record in records:
            children = sorted(self._children.pop(record["id"], ()), key=lambda c: c["start"])
            if record["kind"] == "run":
                agent = record.get("agent") or record["name"]
                session = record.get("session") or self._stamp
                new_steps[agent, session] += atif.steps_of(record, children)
            elif record["kind"] in ("request", "tool"):
                self._children.setdefault(record["parent"], []).append(record)
        for orphaned in list(self._children)[:-_MOST_OPEN]:
            del self._children[orphaned]
        for (agent, session), steps in new_steps.items():
            self._add(agent, session, steps)

    def _add(self, agent: str, session: str, steps: list[Json]) -> None:
        """A file is written whole each time, so a long session goes on in numbered ones."""
        base = self._folder / _file_name(agent) / _file_name(session)
        base.parent.mkdir(parents=True, exist_ok=True)
        with locked(base):  # processes may share a session
            number = self._first_with_room.get(base, 1)
            while True:
                path = Path(f"{base}.json" if number == 1 else f"{base}.{number}.json")
                earlier = json.loads(path.read_bytes())["steps"] if path.exists() else []
                if len(earlier) < MOST_STEPS_IN_A_FILE:
                    break
                number = self._first_with_room[base] = number + 1
            replace_file(path, encode(atif.of_steps(earlier + steps, agent, session)), mode=0o600)


def _folder(given: str | os.PathLike[str]) -> Path:
    folder = Path(given).expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(
            f"{folder} cannot hold traces: {error.strerror}. Give a folder."
        ) from None
    return folder


def _stamp() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"


def _file_name(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name)[:60]

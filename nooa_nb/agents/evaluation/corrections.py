"""Results under review: their order, the form to correct one, and the file of cases that it fills."""

import json
import math
from pathlib import Path
from typing import Any

from nooa_nb.agents.batches.results import Batch, Failure, MapError, own_fields
from nooa_nb.agents.evaluation.cases import VERSION, as_data, read_lines
from nooa_nb.core.errors import ConfigError, ValidationError
from nooa_nb.core.events import Json
from nooa_nb.core.saving import locked, replace_file
from nooa_nb.core.secrets import learn_secrets, mask_data
from nooa_nb.core.text import keep_ends
from nooa_nb.execution.describe import describe

_LONGEST_SHOWN = 3_000


class Corrections:
    """Each row that is accepted goes to `path` at once, beside the cases that are there."""

    def __init__(self, results: Any, path: Any = None) -> None:
        results = results.results if isinstance(results, MapError) else results
        batch = vars(results).get("batch") if hasattr(results, "__dict__") else None
        if not isinstance(batch, Batch):
            raise ConfigError(
                "review takes what `map` returned, as it is: a column or a slice of it has lost its inputs."
            )
        self.batch, self._type = batch, batch.reader.expected
        self.path = Path(path or f"{batch.title}.cases.jsonl").expanduser().absolute()
        self._schema = self._type.json_schema or {}
        self._saved = _by_key(self._lines())
        self.order = sorted(range(len(batch.values)), key=self._rank)

    def __len__(self) -> int:
        return len(self._saved)

    def row(self, position: int) -> Json:
        """What the page shows of one row."""
        value, kwargs = self.batch.values[position], self._kwargs(position)
        failed, case = isinstance(value, Failure), self._saved.get(_key(kwargs))
        given = None if failed else as_data(value)
        current = case.get("expected") if case else given
        is_whole = "properties" not in self._schema
        parts = {"": current} if is_whole else current if isinstance(current, dict) else {}
        row: Json = {
            "position": position,
            "label": str(self.batch.rows.label(position)),
            "inputs": {name: _shown(item) for name, item in kwargs.items()},
            "result": repr(value) if failed else _shown(given),
            "sureness": self._sureness(position),
            "state": "" if case is None else "accepted" if current == given else "corrected",
            "fields": [
                _field(name, schema, parts.get(name)) for name, schema in self._forms().items()
            ],
        }
        return mask_data(row)

    def accept(self, position: int, typed: dict[str, str]) -> None:
        """Save the row as a case that expects what the form's fields hold."""
        values = {
            name: _parsed(name, schema, typed[name]) for name, schema in self._forms().items()
        }
        whole = values.get("", values)
        is_object = "" not in values or self._schema.get("type") == "object"
        expected = self._type.from_json(json.dumps(whole if is_object else {"value": whole}))
        case = {"version": VERSION, "kwargs": self._kwargs(position), "expected": as_data(expected)}
        try:
            json.dumps(case)
        except TypeError as error:
            raise ValidationError(f"A file of cases holds only JSON, and: {error}.") from None
        self._change(_key(case["kwargs"]), mask_data(case))

    def withdraw(self, position: int) -> None:
        self._change(_key(self._kwargs(position)), None)

    def _change(self, key: str, case: Json | None) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with locked(self.path):
            lines = self._lines()
            places = [n for n, line in enumerate(lines) if _key(line["kwargs"]) == key]
            if case is None:
                lines = [line for n, line in enumerate(lines) if n not in places]
            elif not places:
                lines.append(case)
            for place in places if case else ():
                lines[place] |= case
            text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
            replace_file(self.path, text.encode(errors="backslashreplace"))
        self._saved = _by_key(lines)

    def _lines(self) -> list[Any]:
        lines = [line for _, line in read_lines(self.path)] if self.path.exists() else []
        if not all(isinstance(line, dict) and "kwargs" in line for line in lines):
            raise ConfigError(f"{self.path} holds something other than cases. Name another file.")
        return lines

    def _kwargs(self, position: int) -> Json:
        kwargs = self.batch.rows[position] | self.batch.shared
        learn_secrets(kwargs)
        data: Json = mask_data(as_data(kwargs))
        return data

    def _forms(self) -> dict[str, Json]:
        schemas = self._schema.get("properties") or {"": self._schema}
        definitions = self._schema.get("$defs", {})
        return {
            name: definitions.get(schema.get("$ref", "").rpartition("/")[2], schema)
            for name, schema in schemas.items()
        }

    def _sureness(self, position: int) -> float | None:
        """The decision's probability, or else what the result says in a field named `confidence`."""
        value = self.batch.values[position]
        own = None if isinstance(value, Failure) else (own_fields(value) or {}).get("confidence")
        found = self.batch.sureness[position] if self.batch.sureness else own
        return found if isinstance(found, int | float) and math.isfinite(found) else None

    def _rank(self, position: int) -> float:
        if isinstance(self.batch.values[position], Failure):
            return -math.inf
        return math.inf if (sureness := self._sureness(position)) is None else sureness


def _key(kwargs: Any) -> str:
    return json.dumps(kwargs, sort_keys=True, default=describe)


def _by_key(lines: list[Json]) -> dict[str, Json]:
    return {_key(line["kwargs"]): line for line in lines}


def _shown(data: Any) -> str:
    text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False, default=describe)
    return keep_ends(text, _LONGEST_SHOWN)


def _is_text(schema: Json) -> bool:
    return schema.get("type") == "string" and "enum" not in schema


def _field(name: str, schema: Json, value: Any) -> Json:
    """A list of options, a text, or else JSON to edit."""
    options = [True, False] if schema.get("type") == "boolean" else schema.get("enum", [])
    spelled = json.dumps(value, ensure_ascii=False, default=describe)
    return {
        "name": name,
        "options": [[json.dumps(option, ensure_ascii=False), _shown(option)] for option in options],
        "text": (value or "") if _is_text(schema) else spelled,
    }


def _parsed(name: str, schema: Json, text: str) -> Any:
    try:
        return text if _is_text(schema) else json.loads(text)
    except ValueError:
        raise ValidationError(
            f'{name or "The result"} takes JSON, such as 3, null, "text" or ["a", "b"].'
        ) from None

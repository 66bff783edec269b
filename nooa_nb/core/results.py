"""Result types: how they are told to a model, and how its values become real objects."""

import copy
import dataclasses
import inspect
import json
import re
import sys
import typing
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from typing import Any

import pydantic
from pydantic import ConfigDict, TypeAdapter

from nooa_nb.core.errors import ConfigError, ValidationError
from nooa_nb.core.events import Json
from nooa_nb.core.plain import RepeatedLabelsError, Table, field_types, plain
from nooa_nb.core.text import shorten
from nooa_nb.core.typenames import type_name
from nooa_nb.prompts import prompt

_FENCED_JSON = re.compile(r"```(?:json)?\s*\n(.*)\n\s*```", re.DOTALL)
_MOST_PROBLEMS = 5
_REPEATS = "- value: the index of this Series has repeated labels"


class ResultType:
    """An annotation that results are checked against. Get one from `result_type`."""

    def __init__(self, annotation: Any) -> None:
        self.annotation = Any if annotation is inspect.Signature.empty else annotation
        self.name = type_name(self.annotation)
        self.is_any = self.annotation in (Any, object)

    def __reduce__(self) -> tuple[Any, ...]:
        return ResultType, (self.annotation,)  # for Dask workers, which build the rest anew

    @cached_property
    def _adapter(self) -> TypeAdapter[tuple[Any]]:
        # Inside a tuple, because pydantic takes no config for a bare model or dataclass.
        boxed = tuple[self.annotation]  # type: ignore[name-defined]
        try:
            with _stdlib_typed_dicts():
                return TypeAdapter(boxed, config=ConfigDict(arbitrary_types_allowed=True))
        except (pydantic.PydanticUserError, TypeError, NameError) as error:
            raise ConfigError(f"{self.name} cannot be used as a result type: {error}") from None

    def check_usable(self) -> None:
        """Raise ConfigError now, before a request is paid for, if no value can be checked."""
        if not self.is_any:
            _ = self._adapter

    @cached_property
    def json_schema(self) -> Json | None:
        """The JSON Schema, or None for a type that only live objects have."""
        try:
            boxed = self._adapter.json_schema()
        except pydantic.PydanticInvalidForJsonSchema:
            return None
        schema: Json = boxed["prefixItems"][0]
        definitions = dict(boxed.get("$defs", {}))
        if reference := schema.get("$ref"):
            name = reference.rpartition("/")[2]
            schema = definitions[name]
            if f'"{reference}"' not in json.dumps(definitions):
                del definitions[name]
        return {**schema, "$defs": definitions} if definitions else schema

    @cached_property
    def reply_schema(self) -> Json:
        """The schema of a JSON reply. Providers want an object, so others go under `value`."""
        if self.json_schema is None:
            raise ConfigError(
                f"A model cannot write a {self.name} as JSON. Use CodeActStrategy() for this method."
            )
        if not self._needs_wrapping:
            return self.json_schema
        value = dict(self.json_schema)
        definitions = {"$defs": value.pop("$defs")} if "$defs" in value else {}
        return {
            "type": "object",
            "properties": {"value": value},
            "required": ["value"],
            **definitions,
        }

    @cached_property
    def schema_text(self) -> str:
        return json.dumps(_without_titles(self.reply_schema), ensure_ascii=False)

    @cached_property
    def _needs_wrapping(self) -> bool:
        return (self.json_schema or {}).get("type") != "object"

    @cached_property
    def _may_be_object(self) -> bool:
        schema = self.json_schema or {}
        options = schema.get("anyOf") or [schema]
        return any(o.get("type", "object") == "object" and "enum" not in o for o in options)

    @cached_property
    def takes_text(self) -> bool:
        """Whether a reply in words is a result. For any other type it must come from code."""
        return self.is_any or self.annotation in (None, type(None)) or _allows_str(self.annotation)

    def from_text(self, text: str) -> Any:
        if self.annotation in (None, type(None)):
            return None
        return self.validate(text.strip())

    def from_json(self, text: str) -> Any:
        """The result that a reply to `reply_schema` holds."""
        try:
            data = json.loads(_fenced(text) or text, strict=False)
        except (ValueError, RecursionError) as error:
            raise ValidationError(prompt("result_not_json", problem=error)) from None
        if self._needs_wrapping and isinstance(data, dict) and "value" in data:
            # The schema allows keys beside `value`, and small models add some.
            if len(data) == 1 or not self._may_be_object:
                data = data["value"]
        return self._checked([data], lambda boxed: self._adapter.validate_json(json.dumps(boxed)))

    def to_json(self, value: Any) -> str | None:
        """What `from_json` turns back into this very value. None if there is no such text."""
        if self.json_schema is None or isinstance(value, Iterator):
            return None
        with suppress(ValueError, TypeError, ValidationError):
            [data] = self._adapter.dump_python((value,), mode="json", by_alias=True, warnings=False)
            text = json.dumps({"value": data} if self._needs_wrapping else data)
            back = self.from_json(text)
            if type(back) is type(value) and back == value:
                return text
        return None

    def validate(self, value: Any) -> Any:
        """`value` as this type. A live object of the right class is returned as it is."""
        if self.is_any or (type(value) is self.annotation and not dataclasses.is_dataclass(value)):
            return value
        return self._validated(value, frozenset())

    def _validated(self, value: Any, within: frozenset[int]) -> Any:
        try:
            ready = plain(value, [self.annotation], lambda record: _checked_record(record, within))
        except RepeatedLabelsError:
            raise ValidationError(
                prompt("result_invalid", type=self.name, problems=_REPEATS)
            ) from None
        return self._checked([ready], self._adapter.validate_python)

    def _checked(self, boxed: list[Any], check: Callable[[Any], tuple[Any]]) -> Any:
        try:
            return check(boxed)[0]
        except pydantic.ValidationError as error:
            if not _unquote_choices(boxed, error):
                raise self._rejection(error) from None
        return self._checked(boxed, check)

    def _rejection(self, error: pydantic.ValidationError) -> ValidationError:
        problems = [
            f"- {'.'.join(map(str, problem['loc'][1:])) or 'value'}: {problem['msg']} "
            f"(got {_brief(problem['input'])})"
            for problem in error.errors()[:_MOST_PROBLEMS]
        ]
        return ValidationError(
            prompt("result_invalid", type=self.name, problems="\n".join(problems))
        )


def result_type(annotation: Any) -> ResultType:
    try:
        # By repr too, since `int | str` equals `str | int`, and `Literal[1]` is like `Literal[True]`.
        return _cached(annotation, repr(annotation))
    except TypeError:  # unhashable metadata in Annotated
        return ResultType(annotation)


def as_type(value: Any, annotation: Any) -> Any:
    """`value` checked and converted as the result of `%%agent -> name: annotation` would be."""
    return result_type(annotation).validate(value)


@lru_cache(maxsize=256)
def _cached(annotation: Any, _spelling: str) -> ResultType:
    return ResultType(annotation)


def _without_titles(schema: Any) -> Any:
    """pydantic's titles repeat the names. A field that is named `title` holds a dict, and stays."""
    if isinstance(schema, list):
        return [_without_titles(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        k: _without_titles(v) for k, v in schema.items() if k != "title" or not isinstance(v, str)
    }


def _unquote_choices(data: Any, error: pydantic.ValidationError) -> bool:
    """Turn "3" into 3 where an enum or Literal refused it. pydantic does so only for IntEnum."""
    changed = False
    for problem in error.errors():
        given, holder = problem["input"], data
        if problem["type"] in ("enum", "literal_error") and re.fullmatch(r"-?\d{1,18}", str(given)):
            for key in problem["loc"]:
                with suppress(LookupError, TypeError):  # a union's branch is in the path too
                    if type(given) is str and holder[key] == given:
                        holder[key], changed = int(given), True
                    holder = holder[key]
    return changed


def _fenced(text: str) -> str | None:
    found = None if text.lstrip()[:1] in '{["' else _FENCED_JSON.search(text)
    return found[1] if found else None


def _allows_str(annotation: Any) -> bool:
    arguments = typing.get_args(annotation)
    if typing.get_origin(annotation) is typing.Annotated:
        return _allows_str(arguments[0])
    is_union = typing.get_origin(annotation) in (typing.Union, type(int | str))
    return annotation is str or (is_union and set(arguments) == {str, type(None)})


def _checked_record(record: Any, within: frozenset[int]) -> Any:
    """pydantic takes a dataclass instance on trust. A copy is made only if a field is converted."""
    if id(record) in within or hasattr(record, "__pydantic_validator__"):
        return record
    kind: Any = type(record)
    checked, hints = record, field_types(kind)
    for name in (item.name for item in dataclasses.fields(record) if hasattr(record, item.name)):
        given = getattr(record, name)
        try:
            valid = result_type(hints.get(name, Any))._validated(given, within | {id(record)})
        except ValidationError as error:
            raise ValidationError(
                f"In the field {name} of {type(record).__name__}: {error}"
            ) from None
        if not _is_same(given, valid):
            checked = copy.copy(checked)
            object.__setattr__(checked, name, valid)
    return checked


def _is_same(given: Any, valid: Any) -> bool:
    if given is valid or type(given) is not type(valid):
        return given is valid
    if type(given) is dict:
        return _is_same(list(given.items()), list(valid.items()))
    if type(given) in (list, tuple):
        return len(given) == len(valid) and all(map(_is_same, given, valid))
    return type(given) in (str, int, float, set, frozenset) and given == valid


def _brief(value: Any) -> str:
    if isinstance(value, Table):
        return f"a {value.kind}"
    if isinstance(value, str):
        return repr(shorten(value, 60))
    return repr(value) if isinstance(value, int | float | None) else f"a {type(value).__name__}"


@contextmanager
def _stdlib_typed_dicts() -> Iterator[None]:
    """Before Python 3.12 pydantic refuses `typing.TypedDict`, though it can validate it."""
    if sys.version_info >= (3, 12):
        yield
        return
    from pydantic._internal import _generate_schema

    _generate_schema._SUPPORTS_TYPEDDICT = True
    try:
        yield
    finally:
        _generate_schema._SUPPORTS_TYPEDDICT = False

"""A tool's arguments: their schema, and checking what a model sent."""

import inspect
import keyword
import typing
from collections.abc import Callable, Collection
from functools import cached_property
from itertools import islice
from typing import Any, NotRequired

import pydantic
import pydantic_core
from typing_extensions import TypedDict  # pydantic refuses typing's before Python 3.12

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json
from nooa_nb.core.options import as_mapping, located, nearest
from nooa_nb.core.text import shorten
from nooa_nb.tools.sandbox import ToolError

INJECTED = ("agent_state", "global_storage", "ctx")
_TYPES = {
    "string": str,
    "number": float,
    "integer": int,
    "boolean": bool,
    "array": list,
    "object": dict,
    "null": None,
}


class SchemaArguments:
    """Checked against a JSON Schema. The model neither sees nor sets the `fixed` ones."""

    def __init__(self, schema: Json, fixed: Collection[str]) -> None:
        with located("input_schema"):
            schema = _tidy(schema)
            if schema.get("type", "object") != "object":
                raise ConfigError("Its type must be object, with each argument under properties.")
        properties = schema.get("properties", {})
        if barred := [name for name in INJECTED if name in properties or name in fixed]:
            raise ConfigError(
                f"{barred[0]} is given to a binding that names it. "
                "Remove it from input_schema and extra_kwargs."
            )
        shown = {name: part for name, part in properties.items() if name not in fixed}
        self.schema = {**schema, "type": "object", "properties": shown}
        if "required" in schema:
            self.schema["required"] = [name for name in schema["required"] if name not in fixed]

    def checked(self, arguments: Json) -> Json:
        # Models write null for what they mean to leave out, and 2.0 is an integer to the schema.
        properties, required = self.schema["properties"], self.schema.get("required", ())
        tidied = {}
        for name, value in arguments.items():
            kind = part.get("type") if isinstance(part := properties.get(name), dict) else None
            if kind == "integer" and isinstance(value, float) and value.is_integer():
                value = int(value)
            if value is not None or name in required or not isinstance(kind, str) or kind == "null":
                tidied[name] = value
        if errors := list(islice(self._validator.iter_errors(tidied), 5)):
            raise _rejection([(error.absolute_path, error.message) for error in errors])
        return tidied

    @cached_property
    def _validator(self) -> Any:
        from jsonschema.validators import Draft202012Validator, validator_for
        from referencing import Registry

        kind = validator_for(self.schema, Draft202012Validator)
        return kind(self.schema, registry=Registry())  # with it, no `$ref` is ever fetched


class SignatureArguments:
    """Checked against a function's annotations, and handed over as those types."""

    def __init__(self, function: Callable[..., Any], fixed: Collection[str]) -> None:
        parameters = [
            parameter
            for parameter in inspect.signature(function).parameters.values()
            if parameter.name not in (*INJECTED, *fixed)
            and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        ]
        try:
            fields = {p.name: _field(p, function) for p in parameters}
            record = typing.cast(Any, TypedDict)("Arguments", fields)
            record.__pydantic_config__ = pydantic.ConfigDict(extra="forbid")
            self._adapter: pydantic.TypeAdapter[Json] = pydantic.TypeAdapter(record)
            self.schema = self._adapter.json_schema()
        except (NameError, pydantic.PydanticUserError) as error:
            raise ConfigError(
                f"A model cannot write the arguments of {getattr(function, '__name__', function)} "
                f"as JSON: {str(error).split('. ')[0]}. Use plain types or pydantic models, fix "
                "the argument with extra_kwargs, or give the function to a class agent."
            ) from None
        del self.schema["title"]
        for parameter in parameters:
            part = self.schema["properties"][parameter.name]
            part.pop("title", None)
            if type(parameter.default) in (int, float, bool):  # a text could be a key
                part["default"] = parameter.default

    def checked(self, arguments: Json) -> Json:
        try:
            return self._adapter.validate_python(arguments)
        except pydantic_core.ValidationError as error:
            raise _rejection([(item["loc"], item["msg"]) for item in error.errors()[:5]]) from None


def signature_of(schema: Json) -> inspect.Signature:
    """For code that calls a tool as a function."""
    required, empty = schema.get("required", ()), inspect.Parameter.empty
    parameters = [
        inspect.Parameter(
            name,
            inspect.Parameter.POSITIONAL_OR_KEYWORD,
            default=empty if name in required else part.get("default"),
            annotation=_TYPES.get(str(part.get("type")), empty),
        )
        for name, part in schema["properties"].items()
        if name.isidentifier() and not keyword.iskeyword(name) and isinstance(part, dict)
    ]
    return inspect.Signature(sorted(parameters, key=lambda p: p.name not in required))


def annotation_of(parameter: inspect.Parameter, function: Any) -> Any:
    """Evaluated by itself, so that the other annotations need not be importable."""
    if parameter.annotation is parameter.empty:
        return Any

    def holder() -> None: ...

    holder.__annotations__ = {"value": parameter.annotation}
    target = function.__init__ if inspect.isclass(function) else getattr(function, "func", function)
    names = getattr(inspect.unwrap(target), "__globals__", {})
    return typing.get_type_hints(holder, names, include_extras=True)["value"]


def _field(parameter: inspect.Parameter, function: Any) -> Any:
    if parameter.kind is parameter.POSITIONAL_ONLY:
        raise ConfigError(f"Arguments go by keyword. Remove the `/` after {parameter.name}.")
    annotation = annotation_of(parameter, function)
    return annotation if parameter.default is parameter.empty else NotRequired[annotation]


def _rejection(problems: list[tuple[Any, str]]) -> ToolError:
    lines = [
        f"{'.'.join(map(str, at)) or 'arguments'}: {shorten(why, 300)}" for at, why in problems
    ]
    return ToolError(f"Not run, as the arguments are wrong. {'; '.join(lines)}")


def _names(schema: Json) -> list[Any]:
    return list(properties) if isinstance(properties := schema.get("properties"), dict) else []


def _tidy(schema: Any) -> Any:
    """`schema` as JSON, without empty keys. The usual slips are found without loading jsonschema."""
    if isinstance(schema, bool):
        return schema
    schema = {
        key: value
        for key, value in as_mapping({} if schema is None else schema).items()
        if value is not None or key in ("default", "const")
    }
    for key in schema.keys() - {"properties", "items"}:
        schema[key] = pydantic_core.to_jsonable_python(schema[key])  # YAML has dates
    if isinstance(types := schema.get("type", []), list) and None in types:
        types = schema["type"] = [kind or "null" for kind in types]
    for kind in types if isinstance(types, list) else [types]:
        if str(kind) not in _TYPES:
            raise ConfigError(f"There is no type {kind!r}. {nearest(kind, _TYPES)}")
    if not isinstance(schema.get("required", []), list):
        raise ConfigError("`required` is a list of names, beside `properties`.")
    texts = schema["enum"] if types == "string" and isinstance(schema.get("enum"), list) else []
    if any(isinstance(text, bool) for text in [*texts, *_names(schema)]):
        raise ConfigError("YAML reads yes, no, on and off as true or false. Put them in quotes.")
    if "properties" in schema:
        with located("properties"):
            schema["properties"] = as_mapping(schema["properties"])
        for name, part in schema["properties"].items():
            with located(name):
                schema["properties"][name] = _tidy(part)
    if isinstance(schema.get("items"), dict):
        schema["items"] = _tidy(schema["items"])
    return schema

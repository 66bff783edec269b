"""How the local model's code is read, and written back into the conversation."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace

from nooa_nb.core.events import Reply, ToolCall
from nooa_nb.core.protocols import ToolSpec
from nooa_nb.models.fences import FencedActions

_SHOWS_ITSELF = re.compile(r"\.(plot[.(]|boxplot\(|hist\()|^(plt\.|sns\.|print\(|ax\.)")


class Unexplained(FencedActions):
    """The examples show the form of an action, so it is not explained."""

    def instructions(self, tools: Sequence[ToolSpec]) -> str:
        return ""


class LastLineIsResult(Unexplained):
    """A small model gains nothing from looking at its output, and often spoils the result."""

    def write_call(self, call: ToolCall) -> str:
        code = call.arguments.get("code", "")
        code = re.sub(r"\nreturn_result\(\)$", "", code)
        code = re.sub(r"(?m)^((\w+) = .*)\nreturn_result\(\2\)\Z", r"\1", code)
        code = re.sub(r"^return_result\((.*)\)\Z", r"\1", code, flags=re.MULTILINE)
        return super().write_call(replace(call, arguments={"code": code}))

    def parse(self, reply: Reply, tools: Sequence[ToolSpec]) -> Reply:
        reply = super().parse(reply, tools)
        calls = [
            replace(c, arguments={"code": _finishing(c.arguments["code"])}) for c in reply.calls
        ]
        return replace(reply, calls=tuple(calls))


def _finishing(code: str) -> str:
    """`code`, with `return_result` around its last line or after it."""
    try:
        last = ast.parse(code).body[-1]
    except (SyntaxError, ValueError, IndexError):
        return code
    if "return_result(" in code:
        return code
    match last:
        case ast.Expr(ast.Call(ast.Name("print"), [value], [])) | ast.Expr(value):
            if _SHOWS_ITSELF.search(ast.unparse(value)):
                return f"{code}\nreturn_result()"
            before = code.split("\n")[: last.lineno - 1]
            if last.col_offset == 0:
                return "\n".join([*before, f"return_result({ast.unparse(value)})"])
        case ast.Assign([ast.Name(name)]):
            return f"{code}\nreturn_result({name})"
        case ast.Assign() | ast.AugAssign() | ast.Delete():
            return f"{code}\nreturn_result()"
    return code

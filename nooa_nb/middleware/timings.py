"""Which numbers in a step's output are its own timings. Only its code can tell: words cannot."""

import ast
import re
import warnings
from collections.abc import Iterator

_CLOCK = re.compile(r"(?:time\.)?(?:perf_counter|monotonic|process_time|time)(?:_ns)?|.*\bnow")
_TIMING_MAGIC = re.compile(r"^\s*(?:\w+ *= *)?%%?time(?:it)?\b", re.MULTILINE)
_OF_THE_MAGIC = re.compile(
    r"^(CPU times: |Wall time: ).*|^.{1,40}( per loop) \(mean ± std\. dev\. of .*", re.MULTILINE
)
_NUMBER = r" *\d[\d:.]*(?:e-\d+)?"
_WORD = re.compile(r"[^\W\d]{2}")


def without_timings(output: str, code: str) -> str:
    if _TIMING_MAGIC.search(code):
        output = _OF_THE_MAGIC.sub(lambda found: f"{found[1] or found[2]}…", output)
    for line in _timed_lines(code):
        if len(found := list(line.finditer(output))) == 1:  # else one of them may be data
            for group in range(line.groups, 0, -1):
                start, end = found[0].span(group)
                output = f"{output[:start]}…{output[end:]}"
    return output


def _timed_lines(code: str) -> Iterator[re.Pattern[str]]:
    """A pattern for each top-level `print` of words and time spans, with a group for each span."""
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(code).body
    except (SyntaxError, ValueError):  # it has magics
        return
    readings: set[str] = set()  # the names that hold nothing but clock readings
    spans: set[str] = set()

    def is_reading(node: ast.expr) -> bool:
        if isinstance(node, ast.Call):
            return not node.args and bool(_CLOCK.fullmatch(ast.unparse(node.func)))
        return isinstance(node, ast.Name) and node.id in readings

    def is_span(node: ast.expr) -> bool:
        match node:
            case ast.BinOp(later, ast.Sub(), earlier):
                return is_reading(later) and is_reading(earlier)
            case (
                ast.BinOp(inner, _, ast.Constant())
                | ast.FormattedValue(inner)
                | ast.Call(ast.Name("round"), [inner, *_])
                | ast.Call(ast.Attribute(inner, "total_seconds"))
            ):
                return is_span(inner)
        return isinstance(node, ast.Name) and node.id in spans

    def pattern(node: ast.expr) -> str:
        if isinstance(node, ast.JoinedStr):
            return "".join(map(pattern, node.values))
        if isinstance(node, ast.Constant):
            return re.escape(str(node.value))
        return f"({_NUMBER})" if is_span(node) else r" *\S{1,40}"

    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name)], value) if is_reading(value):
                readings.add(name)
                spans.discard(name)
            case ast.Assign([ast.Name(name)], value) if is_span(value):
                spans.add(name)
                readings.discard(name)
            case ast.Expr(ast.Call(ast.Name("print"), parts, [])):
                line = re.compile(f"^{' '.join(map(pattern, parts))}$", re.MULTILINE)
                if line.groups and _WORD.search(line.pattern):
                    yield line
            case _:
                for node in ast.walk(statement):
                    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                        readings.discard(node.id)
                        spans.discard(node.id)

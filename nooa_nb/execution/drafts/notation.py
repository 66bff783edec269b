"""Reads the rules of prompts/draft_rules.yaml, which explains their notation."""

import re
from dataclasses import dataclass
from functools import cache

from nooa_nb.execution.drafts.words import singular
from nooa_nb.prompts import prompt_data

_PART = re.compile(r"[A-Z]+\d?(?:[&!][A-Z]+)*|[a-z\d*]+|\.\.\.|\(\?<?[=!]|\{\d,\d\}|\S")
_ANY_WORD = r"[^#\s;,]+"


@dataclass(frozen=True)
class Rule:
    """Each clause has its mark, ! or ?. With no `code`, `gives` is words; else it is tags."""

    clauses: list[tuple[str, re.Pattern[str]]]
    gives: str
    code: str


@cache
def stages() -> list[list[Rule]]:
    return [[_rule(*rule) for rule in stage] for stage in prompt_data("draft_rules").values()]


def _rule(clauses: str, gives: str = "", code: str = "") -> Rule:
    marked = (re.findall(r"^([!?]?)(.*)", part.strip())[0] for part in clauses.split("&&"))
    gives = gives.replace("DERIVED", "COL NUM AMOUNT ORDERED")
    return Rule([(mark, _compiled(pattern)) for mark, pattern in marked], gives, code)


def _compiled(pattern: str) -> re.Pattern[str]:
    parts = (_as_regex(part, n) for n, part in enumerate(_PART.findall(_expanded(pattern))))
    return re.compile(rf"(?<!\S)(?:{''.join(parts)})")


def _expanded(pattern: str) -> str:
    phrases = prompt_data("draft_words")["phrases"]
    return re.sub(r"<(\w+)>", lambda name: f"({_expanded(phrases[name[1]])})", pattern)


def _as_regex(part: str, n: int) -> str:
    """A group's name must be unique, so each ends in its part's number."""
    if part == "WORD":
        return f"(?:(?!the |of )(?P<WORD_{n}>{_ANY_WORD}) )"
    if part[0].isupper():
        name, *others = re.findall(r"[&!]?[A-Z]+\d?", part)
        tags = [f"&{name.rstrip('0123456789')}", *others]
        tests = "".join(rf"(?{'=' if tag[0] == '&' else '!'}\S*:{tag[1:]}:)" for tag in tags)
        return rf"(?:#{tests}(?P<{name}_{n}>\d+)\S* )"
    if part[0].isalnum() or part[0] in "*,;":
        return f"(?:{part.replace('*', '[a-z]*') if '*' in part else singular(part)} )"
    forms = {
        "[": f"(?P<kept_{n}>",
        "]": ")",
        "...": rf"(?P<kept_{n}>(?:[^\s;]+ )*?)",
        "_": f"(?:(?P<skipped_{n}>{_ANY_WORD}) )",
        "$": "(?=; |$)",
    }
    return forms.get(part, part)

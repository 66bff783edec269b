"""Which effects of generated code need the user's yes, and asking for it."""

import os
from dataclasses import dataclass
from functools import cache
from typing import Literal, TypeAlias, get_args

from nooa_nb.core.errors import ConfigError, RestrictedCodeError
from nooa_nb.core.text import keep_ends
from nooa_nb.core.user import ask
from nooa_nb.execution.step import Step
from nooa_nb.prompts import prompt

Kind: TypeAlias = Literal[
    "files", "credentials", "process", "install", "network", "sql", "kernel", "step"
]
KINDS = tuple(kind for kind in get_args(Kind) if kind != "step")
POLICIES = {
    "ask": "asks before risky effects",
    "every": "asks before every step, and before risky effects",
    "deny": "refuses risky effects without asking",
    "allow": "asks nothing",
}


@dataclass(frozen=True)
class Policy:
    mode: str = "ask"
    allowed: frozenset[str] = frozenset()

    def __str__(self) -> str:
        but = f", except: {', '.join(sorted(self.allowed))}" if self.allowed else ""
        return f"Generated code {POLICIES[self.mode]}{but}."


_chosen: Policy | None = None


def set_approval(policy: str | None) -> None:
    """Choose `ask`, `every`, `deny`, `allow`, or `allow KIND,KIND`. None is the default again."""
    global _chosen
    _chosen = None if policy is None else _parse(policy)


def approval_policy() -> Policy:
    return _chosen or _parse(os.environ.get("NOOA_NB_APPROVE") or "ask")


@cache
def _parse(text: str) -> Policy:
    mode, *kinds = text.replace(",", " ").split() or [""]
    if mode not in POLICIES or (kinds and mode != "allow") or not set(kinds) <= set(KINDS):
        raise ConfigError(
            f"{text!r} is no approval policy. Use {', '.join(POLICIES)}, or `allow` with some of: "
            f"{', '.join(KINDS)}."
        )
    return Policy("ask", frozenset(kinds)) if kinds else Policy(mode)


def require(step: Step, kind: Kind, action: str) -> None:
    """Return if the step may do `action`. Otherwise raise, and see that the model is told."""
    _require(step, kind, action)
    step.effects.done.add(kind)


def _require(step: Step, kind: Kind, action: str) -> None:
    policy = approval_policy()
    if policy.mode == "allow" or kind in policy.allowed or kind in step.effects.allowed_kinds:
        return
    answer = None
    if (kind, action) not in step.answers:
        if policy.mode != "deny":
            with step.clock_paused():
                answer = ask(
                    f"The agent wants to {_printable(action)}. Allow? "
                    f"[y]es, [N]o, [a]ll of this kind ({kind}) in this run: "
                )
        if (answer or "").lower() in ("a", "all"):
            step.effects.allowed_kinds.add(kind)
        step.answers[kind, action] = (answer or "").lower() in ("y", "yes", "a", "all")
        if not step.answers[kind, action]:
            nobody = answer is None and policy.mode != "deny"
            why = "nobody is there to approve it" if nobody else "the user does not allow it"
            step.note(prompt("refused_effect", action=keep_ends(action, 300), why=why))
    if not step.answers[kind, action]:
        raise RestrictedCodeError(f"Not allowed to {keep_ends(action, 300)}.")


def _printable(action: str) -> str:
    """Control characters could hide what is being approved."""
    return "".join(
        c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in keep_ends(action, 2000)
    )

"""Each way to write `hidden`. What an agent is then sent is in test_class_agents.py."""

import types
from functools import cached_property
from typing import Annotated, ClassVar

import nooa_nb
from nooa_nb import doc, hidden


def test_a_member_is_hidden_wherever_the_mark_sits():
    class Account:
        owner: str = "Ann"
        note: "Annotated[str, 'a hidden gem']" = "shown"
        pin: Annotated[int, hidden] | None = 1
        rate: ClassVar[Annotated[int, hidden]] = 2
        limit: "Annotated[int, nooa_nb.hidden]" = 3

        @cached_property
        @hidden
        def balance(self) -> int:
            return 4

    lines = doc(Account()).splitlines()[1:]
    assert [line.split(":")[0].strip() for line in lines] == ["owner", "note"]


def test_a_block_hides_a_name_that_already_had_its_value_also_from_doc():
    module = types.ModuleType("payroll")
    exec("salary = 99", vars(module))
    exec(
        "from typing import Annotated as _A\nfrom nooa_nb import hidden as _h\n"
        "before = 1\nwith _h:\n    salary = 99\nafter = 2\nbonus: _A[int, _h] = 3",
        vars(module),
    )
    assert doc(module).split() == "module payroll: before: int = 1 after: int = 2".split()

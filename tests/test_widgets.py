import dataclasses
import datetime
import enum
import functools
from pathlib import Path
from typing import Annotated, Literal

import pydantic
import pytest
from support import py
from support.media import picture

from nooa_nb import ConfigError, Image, form, hidden
from nooa_nb.core.secrets import remember_secret
from nooa_nb.execution.inert_markup import is_inert
from nooa_nb.notebook.cards import card

pytestmark = pytest.mark.both_stacks
MARKUP = "<img src=/x onerror=y()><script>z()</script>"
TICKETS = """
import pydantic
from nooa_nb import Agent, PredictStrategy, form, strategy
class Ticket(pydantic.BaseModel):
    title: str
class Support(Agent):
    @strategy(PredictStrategy())
    def triage(self) -> list[Ticket]: ...
    def tidy(self) -> str: ...
"""


class Size(enum.IntEnum):
    SMALL, LARGE = 1, 3


class Part(pydantic.BaseModel):
    name: str
    size: Size = Size.SMALL


@dataclasses.dataclass
class Order:
    parts: list
    notes: dict
    api_key: str = "sk-order-1234567"
    margin: Annotated[float, hidden] = 0.3125


def test_a_card_nests_and_keeps_all_text_as_text():
    html = card(Order([Part(name=MARKUP, size=3)], {MARKUP: [MARKUP]})).html
    assert is_inert(html)
    assert html.count("&lt;script&gt;") == 3
    assert all(word in html for word in ("Order", "1 × Part", "LARGE"))
    assert "sk-order" not in html
    assert "0.3125" not in html


def test_a_card_is_bounded():
    order = Order([Part(name="x" * 100_000)] * 100_000, {})
    order.notes.update(dict.fromkeys(range(1000), order))
    html = card(order).html
    assert "and 99,975 more" in html
    assert len(html) < 300_000
    assert card([1, 2]) is card("text") is None


def test_results_show_as_cards_and_stay_plain(kernel, endpoint):
    kernel.run(TICKETS)
    endpoint.script(
        {"value": [{"title": "Lost key"}]}, py("return_result(Ticket(title='Late bus'))")
    )
    assert "1 × Ticket" in kernel.run("found = Support().triage()\nfound").outputs[-1]["text/html"]
    assert kernel.value("type(found) is list and type(found[0]) is Ticket")
    assert kernel.run("[1, 2]").html == ""
    assert (
        kernel.run("class Own(dict):\n    def _repr_html_(self): return 'own'\nOwn()").html == "own"
    )
    assert ">Ticket</div>" in kernel.run("%%agent -> ticket: Ticket\nMake one.").html


@pytest.fixture
def shown(monkeypatch):
    texts = []
    monkeypatch.setattr(
        "nooa_nb.notebook.form_widget.publish",
        lambda bundle, **_: texts.append(bundle["text/plain"]),
    )
    return texts


def order(
    note: str,
    count: int,
    size: Size,
    due: datetime.date,
    codes: list[str],
    extras: list[Literal["box", "card"]],
    price: float = 2.5,
    limit: int | None = None,
    gift: bool = False,
    part: Part | None = None,
):
    return locals()


def test_a_form_gives_real_values_and_names_what_is_wrong(shown):
    made = form(order)
    entered = {"note": "007", "count": "1.5", "size": Size.LARGE, "due": datetime.date(2031, 5, 9)}
    entered |= {"codes": "- no\n- 007", "extras": ("box",), "gift": True, "part": "name: lid"}
    for name, value in entered.items():
        made.inputs[name].value = value
    made.button.click()
    assert shown[-1].startswith("count must be int")
    assert made.result is None

    made.inputs["count"].value = " 9007199254740993 "
    made.button.click()
    assert made.result == entered | {
        "count": 9007199254740993,
        "codes": ["no", "007"],
        "extras": ["box"],
        "price": 2.5,
        "limit": None,
        "part": Part(name="lid"),
    }


@pytest.mark.parametrize(
    ("content", "said"), [(picture(), "8"), (b"text", "photo: a.png holds an unknown")]
)
def test_a_form_checks_uploads(shown, content, said):
    async def width(photo: Image) -> int:
        return photo.data[19]

    made = form(width)
    upload, facts = made.inputs["photo"], {"name": "a.png", "type": "image/png", "size": 1}
    if hasattr(upload, "metadata"):  # as each version's front end sends it
        upload.set_state({"metadata": [facts], "data": [memoryview(content)], "_counter": 1})
    else:
        upload.set_state({"value": [facts | {"content": memoryview(content), "last_modified": 0}]})
    made.button.click()
    assert shown[-1].startswith(said)


def test_a_default_left_alone_arrives_as_it_is(shown):
    word = pydantic.SecretStr("open sesame")

    def send(key: pydantic.SecretStr = word, end: bytes = b"\n", cc: str | None = "all"):
        return key.get_secret_value(), end, cc

    made = form(send)
    made.inputs["cc"].value = ""
    made.button.click()
    assert made.result == ("open sesame", b"\n", None)
    assert type(made.inputs["key"]).__name__ == "Password"


def test_an_optional_list_of_choices_left_alone_is_none(shown):
    def keep(sizes: list[Size] | None = None):
        return {"sizes": sizes}

    made = form(keep)
    made.button.click()
    assert made.result == {"sizes": None}


def test_a_card_hides_a_list_of_keys():
    assert "listed-7c1e" not in card(Order([], {"api_keys": ["listed-7c1e"]})).html


def test_a_frame_in_a_card_hides_secrets(monkeypatch):
    import pandas as pd

    @dataclasses.dataclass
    class Report:
        rows: object

    frame = pd.DataFrame({"note": ["frame-4f9a71c2"]})
    monkeypatch.setattr("nooa_nb.notebook.cards.rich_bundle", lambda f: {"text/html": f.to_html()})
    remember_secret("frame-4f9a71c2")
    assert "<td>[secret]</td>" in card(Report(frame)).html


def test_what_cannot_be_typed_is_given_first(shown):
    def size(path: object, file: type(iter([]))) -> str:
        return f"{path} {next(file)}"

    with pytest.raises(ConfigError, match="no input for file"):
        form(size)
    made = form(functools.partial(size, file=iter([1])))
    made.inputs["path"].value = "a"
    made.button.click()
    assert made.result == "a 1"


def test_a_form_never_waits_for_an_approval(kernel, endpoint):
    Path("keep.txt").touch()
    endpoint.script(py("import os; os.remove('keep.txt')"), "I may not.")
    ran = kernel.run(
        f"{TICKETS}\nmade = form(Support().tidy)\ndisplay(made)\nmade.button.click()", answers=["y"]
    )
    assert ran.questions == []
    assert Path("keep.txt").exists()
    assert "I may not." in ran.text
    assert "Trace ·" in ran.html

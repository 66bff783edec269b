"""What follows a `%%agent` cell on a real kernel: its report, undo, code, fix, help and completion."""

import pytest
from support import calls, last_message, py
from support.endpoint import Http
from support.kernel import Kernel

pytestmark = pytest.mark.both_stacks

SETUP = "import pandas as pd\nsales = pd.DataFrame({'region': ['N', 'S', 'N', 'N'], 'revenue': [1, 2, 4, 4]})"


def offered(ran):
    [payload] = ran.payload
    assert (payload["source"], payload["replace"]) == ("set_next_input", False)
    return payload["text"]


def test_a_cell_says_what_it_changed_and_undo_takes_it_back(kernel, endpoint, tmp_path):
    kernel.run(SETUP + "\nsame = sales")
    code = "sales.drop_duplicates(inplace=True)\nmonthly = 1\nsales.to_csv('out.csv')"
    endpoint.script(py(code), "Done.", "Yes.")
    report, footer = kernel.run("%%agent\nDrop duplicates.").text.splitlines()[-2:]
    assert report == "sales 4 → 3 rows · new: monthly · wrote out.csv"
    assert footer.startswith("200 tokens in, 20 out · price unknown · ")
    assert "Not undone: wrote out.csv" in kernel.run("%agent undo").text
    assert kernel.value("len(same), same is sales, 'monthly' in globals()") == (4, True, False)
    assert "nothing to undo" in kernel.run("%agent undo").text
    kernel.run("%%agent\nAnd?")
    assert "Drop duplicates" not in str(endpoint.requests[-1])


def test_undo_goes_back_many_turns_also_past_an_error_and_a_stop(kernel, endpoint):
    kernel.run("items = []\ntotal = 'mine'")
    endpoint.script(py("items.append(1); return_result(5)"), py("items.append(2)"), Http(401))
    endpoint.script(py("items.append(3); print('go' + 'ing')\nwhile True: pass"))
    kernel.run("%%agent -> total\nOne")
    assert "items 1 → 2 items" in kernel.attempt("%%agent\nTwo").text
    stopped = kernel.attempt("%%agent\nThree", stop_when=lambda ran: "going" in ran.text)
    assert "items 2 → 3 items" in stopped.text
    kernel.run("%agent undo")
    assert kernel.value("items, total") == ([1, 2], 5)
    kernel.run("%agent undo 2")
    assert kernel.value("items, total") == ([], "mine")


@pytest.mark.parametrize(("flag", "left"), [("--keep", ([1, 2], 5)), ("--force", ([], None))])
def test_undo_never_silently_discards_later_work(kernel, endpoint, flag, left):
    kernel.run("items = []")
    endpoint.script(py("items.append(1); n = 5; extra = np.pi"), "Done.")
    kernel.run("%%agent\nGo")
    kernel.run("items.append(2); n = 5\nimport numpy as np")
    assert "items, n changed after" in kernel.attempt("%agent undo").error
    assert kernel.value("items, 'extra' in globals()") == ([1, 2], True)
    assert "your changes to items, n" in kernel.run(f"%agent undo {flag}").text
    assert kernel.value("items, globals().get('n')") == left
    assert kernel.value("'extra' in globals(), 'np' in globals()") == (False, True)


def test_undo_says_when_a_name_has_moved_on_to_a_new_value(kernel, endpoint):
    kernel.run(SETUP + "\nsame = sales")
    endpoint.script(py("sales['tax'] = 1"), "Done.")
    kernel.run("%%agent\nGo")
    kernel.run("sales = sales.dropna()")
    assert "Not undone: sales (you have since" in kernel.run("%agent undo").text
    assert kernel.value("'tax' in sales, 'tax' in same") == (True, False)


@pytest.mark.parametrize(("answers", "first"), [(["n"], 0), (["y"], 1), (None, 1)])
def test_it_asks_before_changing_what_is_too_big(kernel, endpoint, answers, first):
    kernel.run("import numpy as np\nbig = np.zeros(10_000, int)\n%agent undo --memory 10kb")
    endpoint.script(py("big.sum()"), py("big[0] = 1"), "Done.")
    ran = kernel.run("%%agent\nGo", answers=answers)
    assert len(ran.questions) == len(answers or ())
    assert "not protected: big (too big)" in ran.text
    assert kernel.value("int(big[0])") == first
    assert ("Refused" in last_message(endpoint.requests)) == (not first)


def test_old_turns_are_dropped_to_stay_within_memory(kernel, endpoint):
    kernel.run("import numpy as np\na = np.zeros(1000, int)\n%agent undo --memory 20kb")
    for _ in range(4):
        endpoint.script(py("a += 1; return_result()"))
        kernel.run("%%agent\nGo")
    assert "dropped to save memory" in kernel.run("%agent undo 4").text
    assert kernel.value("int(a[0])") == 2


def test_undo_does_not_keep_alive_what_the_user_deletes(kernel, endpoint):
    kernel.run("import gc, weakref, numpy as np\nread = np.zeros(9)")
    endpoint.script(py("made = read + 1"), "Done.")
    kernel.run("%%agent\nGo")
    kernel.run("both = weakref.ref(read), weakref.ref(made)\ndel read, made\ngc.collect();")
    assert kernel.value("[reference() is None for reference in both]") == [True, True]


def test_what_a_called_agent_changes_is_undone_too(kernel, endpoint):
    kernel.run(
        "from nooa_nb import Agent\nshelf = []\nclass Desk(Agent):\n"
        "    def __init__(self): self.seen = []\n"
        "    def file(self) -> int:\n        'File it.'\n        ...\ndesk = Desk()"
    )
    endpoint.script(
        py("self.seen.append(1); self.file()"), py("shelf.append(2); return_result(1)"), "Done."
    )
    kernel.run("%%agent desk\nGo")
    assert kernel.value("desk.seen, shelf") == ([1], [2])
    kernel.run("%agent undo")
    assert kernel.value("desk.seen, shelf") == ([], [])


def test_what_a_configured_agents_tool_changes_is_undone(kernel, endpoint):
    kernel.run(
        "from nooa_nb import Agent, AgentConfig, Tool\nnotes = []\n"
        "tool = Tool('note', 'Note it.', {'type': 'object'}, lambda: notes.append(1) or 'ok')\n"
        "scribe = Agent(config=AgentConfig(name='scribe', tools=[tool]))"
    )
    endpoint.script(calls(("note", "{}")), "Noted.")
    assert "notes 0 → 1 items" in kernel.run("%%agent scribe -> said\nGo").text
    assert "Left out: calls to note" in offered(kernel.run("%agent code"))
    kernel.run("%agent undo")
    assert kernel.value("notes") == []


def test_a_cell_run_again_replaces_its_turn_and_undo_brings_that_back(kernel, endpoint):
    endpoint.always = "Yes."
    for task, cell_id in (("first", "a"), ("second", "b"), ("reworded", "a")):
        kernel.run(f"%%agent\n{task}", cell_id=cell_id)
    kernel.run("%%agent\nlater", cell_id="c")
    kernel.run("%agent undo 2")
    kernel.run("%%agent\nlast", cell_id="d")
    asked = [
        [m["content"] for m in r["messages"] if m["role"] == "user"] for r in endpoint.requests
    ]
    assert asked[-2:] == [["second", "reworded", "later"], ["first", "second", "last"]]


def test_a_long_conversation_stays_inside_the_window(kernel, endpoint):
    kernel.run(
        "import nooa_nb\nnooa_nb.set_default_model(nooa_nb.get_llm_client('scripted', context_window=2000))"
    )
    endpoint.always = "word " * 200
    for number in range(12):
        kernel.run(f"%%agent\nquestion {number}.")
    assert all(len(str(request["messages"])) < 2000 * 3 for request in endpoint.requests)
    assert "question 10." in str(endpoint.requests[-1])
    assert "question 0." not in str(endpoint.requests[-1])


TURNS = [
    ("-> by: dict[str, int]", ["sales.nope", "sales['log'] = np.log(sales.revenue)", "return_result(sales.groupby('region').revenue.sum())\nnever = 1"]),
    ("-> n: int", ["print('é'); sales['half'] = sales.revenue / 2; sales.nope; lost = 1", "return_result('many')", "if len(sales):\n    return_result(value=sales.half.count())\nelse:\n    return_result(0)"]),
    ("-> found", ["seen = []\nfor r in [1, 2, 0, 4]:\n    seen.append(4 / r)", "for r in seen:\n    text = '''a\n  b'''\n    if r < 3: return_result(r)\nnever = 1"]),
    ("-> pair: tuple[Literal['N'], float]", ["%time a = 1\na += await asyncio.sleep(0, 2)", "show(sales); return_result(['N',\n a])"]),
    ("-> n: int", ["return_result(sales.drop_duplicates(inplace=True))", "return_result(len(sales))"]),
    ("-> by: dict[str, int]", ["by = sales.groupby('region').revenue.sum()", None]),
    ("-> said", ["import os\ntry: os.remove('keep.txt')\nexcept Exception: pass\ndel os", "c = Counter(sales.region)", None]),
]  # fmt: skip
VARIABLES = (
    "{n: (type(v).__name__, repr(v)) for n, v in list(globals().items())"
    " if n[0] != '_' and n not in get_ipython().user_ns_hidden}"
)


def test_the_plain_cell_makes_the_same_variables_in_a_fresh_kernel(kernel, endpoint, tmp_path):
    (tmp_path / "keep.txt").touch()
    fresh = Kernel(tmp_path)
    try:
        for line, steps in TURNS:
            for each in (kernel, fresh):
                each.run("%reset -f\n" + SETUP)
            endpoint.script(*(py(step) if step else "It's 'done'." for step in steps))
            kernel.run(f"%%agent {line}\nDo it,\nplease.")
            cell = offered(kernel.run("%agent code"))
            assert cell.startswith("# Do it,\n# please.\n")
            assert "nope" not in cell
            fresh.run(cell)
            expected, made = kernel.value(VARIABLES), fresh.value(VARIABLES)
            assert made.keys() - expected.keys() <= {"as_type", "Literal", "show"}, cell
            assert {name: made.get(name) for name in expected} == expected, cell
    finally:
        fresh.close()
    assert (tmp_path / "keep.txt").exists()


def test_the_plain_cell_reads_as_if_written_by_hand(kernel, endpoint):
    kernel.run(SETUP)
    assert "no turn" in kernel.run("%agent code").text
    endpoint.script(py("by = sales.groupby('region').revenue.sum()  # totals\nreturn_result(by)"))
    kernel.run("%%agent -> totals: dict[str, int]\nSum.")
    assert offered(kernel.run("%agent code")) == (
        "# Sum.\nby = sales.groupby('region').revenue.sum()  # totals\ntotals = by.to_dict()"
    )
    endpoint.script(py("last = sales.region.max()"), "Stored.")
    kernel.run("%%agent -> last\nLast.")
    assert offered(kernel.run("%agent code")) == "# Last.\nlast = sales.region.max()"


def test_fix_offers_a_corrected_cell_and_runs_nothing(kernel, endpoint):
    kernel.run(SETUP)
    broken = "total = sales['revenu'].sum()\napi_key = 'test-key-0000'"
    assert kernel.attempt(broken).error
    endpoint.script(py(broken.replace("test-key-0000", "[secret]")), py("total = ("))
    endpoint.script(py("total = sales['revenue'].sum()", "A typo."))
    ran = kernel.run("%agent fix mind the spelling")
    assert offered(ran) == "total = sales['revenue'].sum()"
    assert kernel.value("'total' in globals()") is False
    told = last_message(endpoint.requests[:1])
    for part in ("line 1: total = sales['revenu']", "KeyError", "'revenue'", "mind the spelling"):
        assert part in told
    assert "test-key-0000" not in str(endpoint.requests) + ran.text


def test_a_budget_stops_a_cell_and_cost_adds_up(kernel, endpoint):
    kernel.run(
        "import nooa_nb\nnooa_nb.set_default_model(nooa_nb.get_llm_client("
        f"'priced', api_base={endpoint.url!r}, input_price=100, output_price=1000))"
    )
    endpoint.script(py("a = 1"), py("b = 2"), "Done.")
    ran = kernel.attempt("%%agent --budget $0.03\nGo")
    assert "$0.04 of $0.03" in ran.error
    assert "200 tokens in, 20 out · $0.04 ·" in ran.text
    assert kernel.value("a, b") == (1, 2)
    kernel.run("%agent budget 100 tokens")
    kernel.run("%%agent\nGo on")
    assert "110 of 100 tokens" in kernel.attempt("%%agent\nMore").error
    kernel.run("%agent budget off")
    assert "priced: 3 requests · 300 tokens in, 30 out · $0.06" in kernel.run("%agent cost").text


def test_help_names_every_command(kernel):
    from nooa_nb.notebook.commands import COMMANDS

    listing = kernel.run("%agent").text
    assert all(f"%agent {name}" in listing for name in COMMANDS)
    assert "--force discards" in kernel.run("%agent help undo").text
    assert "--force discards" in kernel.run("%agent undo?").text
    assert "--api-key-env" in kernel.run("%agent connect --help").text
    assert "--max-steps" in kernel.run("%%agent?").payload[0]["data"]["text/plain"]
    assert "Usage: %agent undo" in kernel.attempt("%agent undo all").error


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("%agent un", "%agent undo"),
        ("%agent undo --k", "%agent undo --keep"),
        ("%agent approve allow net", "%agent approve allow network"),
        ("%agent model lo", "%agent model local"),
        ("%%agent cri", "%%agent critic"),
        ("%%agent critic --mo", "%%agent critic --model"),
        ("%%agent --model qu", "%%agent --model quick-one"),
    ],
)
def test_tab_completes_the_magic_line(kernel, tmp_path, typed, completed):
    (tmp_path / "llm_config.yaml").write_text("models: {quick-one: {model_name: m}}")
    kernel.run("%%agent define critic\nBe harsh.")
    found = kernel.client.complete(typed, reply=True, timeout=60)["content"]
    assert completed in [typed[: found["cursor_start"]] + match for match in found["matches"]]


def test_no_line_under_a_cell_spells_out_the_working_folder(kernel, endpoint, tmp_path):
    endpoint.script(py("open('new.txt', 'w').close()"), "Done.")
    assert "wrote new.txt" in kernel.run("%%agent\nGo").text
    assert "Saved 1 turn to chat.db." in kernel.run(f"%agent save {tmp_path}/chat.db").text

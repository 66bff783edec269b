import threading

import nbclient
import nbformat
import pytest
from nbconvert import HTMLExporter
from support import last_message, py
from support.endpoint import Chunks, Http

from nooa_nb.traces.embedded import MIME

pytestmark = pytest.mark.both_stacks


FRAME = (
    "import pandas as pd\nsales = pd.DataFrame({'region': ['N', 'S', 'N'], 'revenue': [1, 2, 4]})"
)


def test_code_runs_on_the_live_frame_and_the_result_is_typed(routed_kernel, endpoint):
    routed_kernel.run(FRAME + "\nsame = sales")
    endpoint.script(
        py(
            "sales['tax'] = sales.revenue * 2\nby = sales.groupby('region').revenue.sum()", "First."
        ),
        py("return_result(by)"),
    )
    ran = routed_kernel.run("%%agent -> totals: dict[str, int]\nTotal by region.")
    assert routed_kernel.value("totals, same.tax.tolist()") == ({"N": 5, "S": 2}, [2, 4, 8])
    assert "First." in ran.text
    assert "totals = {'N': 5, 'S': 2}" in ran.text
    assert "groupby" in ran.html


def test_without_a_type_the_variable_gets_the_object_or_the_words(kernel, endpoint):
    kernel.run(FRAME)
    endpoint.script(py("return_result(sales)"), "It went **up**.")
    assert "<table" in kernel.run("%%agent -> got\nThe frame.").html
    assert "<strong>up</strong>" in kernel.run("%%agent -> said\nAnd?").html
    assert kernel.value("got is sales, said") == (True, "It went **up**.")


def test_words_are_no_result_for_a_number(kernel, endpoint):
    endpoint.script("It is 7.", py("return_result('many')"), py("return_result(7)"))
    kernel.run("%%agent -> n: int\nCount.")
    assert "return_result" in last_message(endpoint.requests[:2])
    assert "not a valid int" in last_message(endpoint.requests)
    assert kernel.value("n") == 7


def test_text_and_code_are_on_screen_before_the_reply_ends(routed_kernel, endpoint):
    seen_text, seen_code = threading.Event(), threading.Event()
    function = {"name": "execute_python", "arguments": '{"code": "early = 1'}
    start = {"tool_calls": [{"index": 0, "id": "a", "type": "function", "function": function}]}
    rest = {"tool_calls": [{"index": 0, "function": {"arguments": '2"}'}}]}
    endpoint.script(
        Chunks([{"content": "Looking"}, seen_text, start, seen_code, rest], "tool_calls"), "Done."
    )

    def watch(ran):
        for text, seen in (("Looking", seen_text), ("early = 1", seen_code)):
            if text in ran.text:
                seen.set()

    ran = routed_kernel.attempt("%%agent\nGo.", watch=watch, seconds=40)
    assert any("early = 1\n" in state for state in ran.history)
    assert "Thinking" not in ran.text
    assert routed_kernel.value("early") == 12


def test_prints_show_while_the_step_runs(kernel, endpoint, tmp_path):
    endpoint.script(
        py(
            "import os, time\nprint('half' + 'way')\nwhile not os.path.exists('go'): time.sleep(0.01)"
        ),
        "Done.",
    )
    ran = kernel.attempt(
        "%%agent\nGo.", watch=lambda ran: "halfway" in ran.text and (tmp_path / "go").touch()
    )
    assert ran.text.count("halfway") == 1


def test_plots_and_tables_show_in_order_and_once(kernel, endpoint):
    kernel.run(FRAME)
    endpoint.script(py("plt.plot([1, 2])\nplt.show()\nsales.plot()"), py("sales.head()"), "Done.")
    ran = kernel.run("%%agent\nPlot.")
    kinds = [
        "png" if "image/png" in o else "table" if "<table" in o["text/html"] else "text"
        for o in ran.outputs
    ]
    assert kinds == ["text", "png", "png", "text", "table", "text"]
    assert "revenue" in last_message(endpoint.requests)
    assert kernel.value("plt.get_fignums()") == []


def test_a_returned_figure_shows_once(kernel, endpoint):
    endpoint.script(py("fig, ax = plt.subplots()\nax.plot([1, 2])\nreturn_result(fig)"))
    ran = kernel.run("%%agent -> drawn\nPlot.")
    assert sum("image/png" in output for output in ran.outputs) == 1


@pytest.mark.parametrize(
    "line", ["!echo hi$((1+1))", "r = !echo hi$((1+1))\nprint(r)", "%%bash\necho hi$((1+1))"]
)
def test_an_approved_shell_line_asks_once_and_runs(kernel, endpoint, line):
    endpoint.script(py(line), "Done.")
    ran = kernel.run("%%agent\nGo.", answers=["y", "n"], seconds=40)
    assert len(ran.questions) == 1
    assert "hi2" in last_message(endpoint.requests) + ran.text


def test_risky_calls_under_a_timing_magic_ask_and_harmless_ones_do_not(kernel, endpoint):
    kernel.run(
        FRAME
        + "\nimport sqlite3\ncon = sqlite3.connect(':memory:')\ncon.execute('create table t(a)')"
    )
    harmless = "%time con.execute('select 1')\nsales.assign(drop=1).query('drop in [1]')"
    probe = "import subprocess\nsubprocess.check_output(['uname', '-p'])"
    endpoint.script(py(harmless), py(probe), py("%time con.execute('drop table t')"), "Done.")
    ran = kernel.run("%%agent\nGo.", answers=["n"] * 4)
    assert ["drop table t" in question for question in ran.questions] == [True]
    assert kernel.value("con.execute('select * from t').fetchall()") == []


def test_magics_and_await_work_in_generated_code(kernel, endpoint):
    kernel.run("word = 'hello'\n%agent approve allow process")
    endpoint.script(
        py("%time a = 1\nb = await asyncio.sleep(0, 2)\nc = !echo $word\n!echo shell"), "Done."
    )
    kernel.run("%%agent\nGo.")
    assert kernel.value("a, b, list(c)") == (1, 2, ["hello"])
    assert "shell" in last_message(endpoint.requests)


def test_helpers_never_overwrite_and_are_gone_afterwards(kernel, endpoint):
    kernel.run("doc, return_result = 'mine', 'also mine'\ndef show(x): return 'my show'")
    endpoint.script(py("print(doc(len)); return_result([doc, show(1)])"))
    kernel.run("%%agent -> got\nGo.")
    assert kernel.value("got, return_result, 'pprint' in globals()") == (
        ["mine", "my show"],
        "also mine",
        False,
    )


def test_a_function_that_the_agent_wrote_works_later(kernel, endpoint):
    endpoint.script(
        py("def rows(df, k):\n    try: return len(df.query('revenue > @k'))\n    except: raise"),
        "Done.",
    )
    kernel.run(FRAME)
    kernel.run("%%agent\nWrite it.")
    assert kernel.value("rows(sales, 1)") == 2


def test_the_conversation_goes_on_until_reset(kernel, endpoint):
    endpoint.always = "Yes."
    kernel.run(FRAME)
    kernel.run("%%agent\nfirst question")
    kernel.run("%%agent\nsecond question")
    first, second = (request["messages"] for request in endpoint.requests)
    assert second[: len(first)] == first
    assert str(second).count("'revenue'") == 1
    kernel.run("%agent reset")
    kernel.run("%%agent\nthird question")
    assert "first question" not in str(endpoint.requests[-1])
    assert "'revenue'" in last_message(endpoint.requests)


def test_defined_and_class_agents_answer_by_name(kernel, endpoint):
    kernel.run("%%agent define critic\nBe {harsh}.")
    kernel.run(
        "from nooa_nb import Agent\nclass Desk(Agent):\n    'You fine.'\n    def fine(self, days): return days * 2\ndesk = Desk()"
    )
    endpoint.script("Bad.", py("return_result(self.fine(4))"))
    kernel.run("%%agent critic\nJudge.")
    kernel.run("%%agent desk -> due: int\nFour days.")
    assert endpoint.requests[0]["messages"][0]["content"].startswith("Be {harsh}.")
    assert "Judge" not in str(endpoint.requests[1])
    assert kernel.value("due, 'self' in globals()") == (8, False)


def test_prompt_prints_what_is_then_sent(kernel, endpoint):
    kernel.run(FRAME)
    printed = kernel.run("%agent prompt what is sales?").text
    assert not endpoint.requests
    endpoint.script("A frame.")
    kernel.run("%%agent\nwhat is sales?")
    assert all(message["content"] in printed for message in endpoint.requests[0]["messages"])


def test_model_is_shown_set_and_overridden(kernel, endpoint, tmp_path):
    aliases = "".join(
        f"  {n}: {{model_name: lab/{n}, api_base: '{endpoint.url}'}}\n" for n in ("a", "'b c'")
    )
    (tmp_path / "llm_config.yaml").write_text("models:\n" + aliases.replace("lab/'b c'", "lab/b"))
    endpoint.always = "Hi."
    assert "scripted" in kernel.run("%agent model").text
    kernel.run("%agent model a")
    kernel.run("%%agent\nHi")
    kernel.run('%%agent --model "b c"\nHi')
    assert [request["model"] for request in endpoint.requests] == ["lab/a", "lab/b"]


@pytest.mark.parametrize(
    "body",
    [
        'Use {"qty": 2}\nand a lone }\n\n  then {nothing_defined} $x',
        ">>> 1 + 1\n2\nWhy?",
        "  indented\n  twice?",
    ],
)
def test_the_task_arrives_as_typed(kernel, endpoint, body):
    endpoint.script("Yes.")
    kernel.run(f"%%agent\n{body}")
    assert last_message(endpoint.requests) == body


@pytest.mark.parametrize(
    ("cell", "named"),
    [
        ("%%agent $total\nGo", "$total"),
        ("%%agent Ann's\nGo", "quote"),
        ("%%agent what is df?", "is df?"),
        ("%agent what is df?", "%%agent"),
        ("%%agent", "below"),
        ("%%agent nobody\nGo", "no agent named nobody"),
        ("%%agent --max-steps 0\nGo", "above 0"),
        ("%%agent --modle x\nGo", "--modle"),
        ("%%agent -> total: lst[int]\nGo", "lst"),
        ("%%agent -> total: total\nGo", "not a type"),
        ("%%agent -> 2x\nGo", "-> name"),
        ("%%agent -> total: int --model x\nGo", "after any options"),
        ("%%agent define total\nGo", "another name"),
        ("%%agent --model no-such-model -> total\nGo", "no model or alias named 'no-such-model'"),
        ("%agent approve sometimes", "ask, every"),
    ],
)
def test_a_wrong_line_gets_a_short_message(kernel, endpoint, cell, named):
    kernel.run("total = 5")
    error = kernel.attempt(cell).error
    assert named in error
    assert len(error.splitlines()) <= 3
    assert not endpoint.requests
    assert kernel.value("total") == 5


def test_a_wrong_key_and_the_step_limit_keep_the_variables(routed_kernel, endpoint):
    routed_kernel.run("total = 5")
    endpoint.script(Http(401, "bad key"), py("a = 1"), py("b = 2"))
    refused = routed_kernel.attempt("%%agent -> total\nGo").error
    limited = routed_kernel.attempt("%%agent --max-steps 2 -> total\nGo").error
    assert "Check the key" in refused
    assert "limit of 2 steps" in limited
    assert "--max-steps 4" in limited
    assert "\n" not in refused + limited
    assert routed_kernel.value("total, a, b") == (5, 1, 2)


def test_markup_from_models_and_data_stays_text(kernel, endpoint):
    attack = "<script>x()</script><img src='http://127.0.0.1:9/a.png'>"
    kernel.run(f"import pandas as pd\nframe = pd.DataFrame({{{attack!r}: [1]}})")
    show = "from IPython.display import HTML, Markdown\nname = frame.columns[0]\nprint(name)\ndisplay(HTML(name), Markdown(name))\nframe"
    endpoint.script(py(show), f"{attack} ![a](http://127.0.0.1:9/b.png) [c](javascript:x())")
    ran = kernel.run("%%agent\nGo")
    assert "&lt;script&gt;" in ran.html
    for active in ("<script", "<img", 'href="javascript'):
        assert active not in ran.html
    assert not any("text/markdown" in output for output in ran.outputs)


def test_a_saved_notebook_is_small_and_reads_without_a_kernel(endpoint, route, tmp_path):
    endpoint.script(
        py("print('x' * 50_000_000); print('end')"),
        py("input('Which year?')"),
        "The answer is *42*.",
    )
    setup = f"%load_ext nooa_nb\nimport nooa_nb\nnooa_nb.set_default_model(nooa_nb.get_llm_client('m', api_base={endpoint.url!r}, route={route!r}))"
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(c) for c in (setup, "%%agent\nGo")]
    )
    nbclient.execute(notebook)
    told = last_message(endpoint.requests[:2])
    assert told.startswith("xxx")
    assert told.endswith("end")
    assert "49,994,005 characters cut" in told
    assert "Nobody can type" in last_message(endpoint.requests)
    assert len(nbformat.writes(notebook)) < 30_000
    assert all(
        set(output.data) - {MIME} == {"text/html", "text/plain"}
        for output in notebook.cells[1].outputs
    )
    assert "<em>42</em>" in HTMLExporter().from_notebook_node(notebook)[0]


def test_a_series_is_shown_with_its_values(kernel, endpoint):
    kernel.run(FRAME)
    endpoint.script(py("return_result(sales.groupby('region').revenue.sum())"))
    assert (
        "totals =\nregion\nN    5\nS    2" in kernel.run("%%agent -> totals\nTotal by region.").text
    )


def test_fix_is_told_the_nearest_column(kernel, endpoint):
    kernel.run(FRAME)
    kernel.attempt("sales.groupby('Region').sum()")
    endpoint.script(py("sales.groupby('region').sum()"))
    kernel.run("%agent fix")
    assert "The nearest columns of sales: 'region'" in last_message(endpoint.requests)

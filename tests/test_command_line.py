import json
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from support import calls, py
from support.endpoint import Http

from nooa_nb import __version__
from nooa_nb.cli.main import main

SHOP = '''
import os
from datetime import date
import pydantic
from nooa_nb import Agent

print("loading")
os.system("echo from a child")

class Quote(pydantic.BaseModel):
    total: float
    due: date

class Clerk(Agent):
    async def quote(self, item: str, number: int = 1, due: date = date(2031, 1, 1)) -> Quote:
        """Quote it."""
        ...

    def fail(self):
        raise SystemExit(0)
'''


@pytest.fixture(autouse=True)
def _scripted_model(endpoint, monkeypatch):
    monkeypatch.setenv("LLM_MODEL", "scripted")
    monkeypatch.setenv("LLM_BASE_URL", endpoint.url)
    monkeypatch.setenv("LLM_API_KEY", "test-key-0000")


def installed(*words, **options):
    command = Path(sys.executable).with_name("nooa-nb")
    return subprocess.run([command, *words], capture_output=True, text=True, **options)


def test_version_and_help(capsys):
    assert installed("--version").stdout == f"nooa-nb {__version__}\n"
    for words in (
        [],
        *([name, "--help"] for name in ("run", "config", "acp", "connect", "view", "eval")),
    ):
        with pytest.raises(SystemExit, match="0"):
            main(words)
        assert "usage: nooa-nb" in capsys.readouterr().out


def test_a_method_gets_typed_arguments_and_stdout_holds_only_json(endpoint):
    Path("shop.py").write_text(SHOP)
    endpoint.script(py("return_result(total=len(item) * number, due=due.replace(day=9))"))
    arguments = '{"number": "2", "due": "2031-05-01"}'
    ran = installed("run", "shop:Clerk.quote", "-", "--args", arguments, "--json", input="pen")
    report = json.loads(ran.stdout)
    assert (ran.returncode, report["ok"]) == (0, True)
    assert report["result"] == {"total": 6.0, "due": "2031-05-09"}
    assert report["usage"]["input_tokens"] > 0


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (["shop.py:Clerk.quote", "pen"], 1, "refused [secret]"),
        (["shop.py:Clerk.fail"], 1, "SystemExit"),
        (["shop.py:Clerk.quote"], 2, "missing a required argument"),
        (["shop.py:Clerk.quote", "pen", "--args", '{"number": "many"}'], 2, "number does not fit"),
        (["shop.py:Clerk.quote", "pen", "--args", "[1]"], 2, "JSON object"),
        (["shop.py:Clerk.qoute"], 2, "no 'qoute'"),
        (["shop.py:Clerk"], 2, "no method"),
        (["shop.py"], 2, "module:Class.method"),
        (["absent.yaml", "Hello"], 2, "absent.yaml"),
        (["absent.ipynb"], 2, "Cannot read"),
        (["absent.ipynb", "Hello"], 2, "MESSAGE does not apply"),
    ],
)
def test_exit_codes_are_honest(words, code, message, endpoint, capsys):
    Path("shop.py").write_text(SHOP)
    endpoint.script(Http(400, "refused test-key-0000"))
    assert main(["run", *words, "--json"]) == code
    report = json.loads(capsys.readouterr().out)
    assert not report["ok"]
    assert message in report["error"]["message"]


def test_an_agent_file_answers_or_fails_at_its_limit(endpoint, capsys):
    Path("helper.yaml").write_text("name: helper\nsystem_prompt: Be brief.\nmax_iterations: 1\n")
    endpoint.script("Five.", calls(("add", "{}")))
    assert main(["run", "helper.yaml", "2+3?"]) == 0
    assert capsys.readouterr().out == "Five.\n"
    assert main(["run", "helper.yaml", "2+3?"]) == 1
    assert "limit of 1 step" in capsys.readouterr().err


@pytest.mark.both_stacks
def test_a_notebook_runs_in_its_folder_and_a_failure_names_the_cell(endpoint):
    Path("reports").mkdir()
    Path("reports/n.txt").write_text("20")
    sources = [
        "%load_ext nooa_nb\nn = int(open('n.txt').read())\n"
        "user, word = 'ann', str(n)\nprint(f'postgres://{user}:{word}@db')",
        "%%agent -> m: int\nAdd 1 to n.",
        "print(m * 2)",
    ]
    nbformat.write(new_notebook(cells=list(map(new_code_cell, sources))), "reports/a.ipynb")
    before = Path("reports/a.ipynb").read_bytes()
    endpoint.script(py("return_result(n + 1)"), Http(400, "no more"))

    ran = installed("run", "reports/a.ipynb")
    assert (ran.returncode, ran.stdout.splitlines()[-1]) == (0, "42")
    ran = installed("run", "reports/a.ipynb", "--output", "done.ipynb")
    assert ran.returncode == 1
    assert "cell 2: ModelError" in ran.stderr
    cells = nbformat.read("done.ipynb", 4).cells
    assert [cell.execution_count for cell in cells] == [1, 2, None]
    assert [cell.source for cell in cells] == sources
    assert "ann:[secret]@db" in str(cells[0].outputs)
    assert Path("reports/a.ipynb").read_bytes() == before


def test_an_interrupted_notebook_is_saved_and_says_so():
    stop = "import os, signal, time\nos.kill(os.getppid(), signal.SIGINT)\ntime.sleep(60)"
    nbformat.write(new_notebook(cells=list(map(new_code_cell, ["1", stop, "3"]))), "a.ipynb")
    ran = installed("run", "a.ipynb", "--output", "done.ipynb")
    assert (ran.returncode, ran.stderr.splitlines()[-1]) == (130, "nooa-nb: Interrupted.")
    first, _, last = nbformat.read("done.ipynb", 4).cells
    assert (len(first.outputs), last.outputs) == (1, [])


def test_config_show_names_the_model_and_no_key(capsys):
    Path("llm_config.yaml").write_text("models:\n  fast: {model_name: gpt-5-mini}\n")
    assert main(["config", "show", "--json"]) == 0
    shown = json.loads(capsys.readouterr().out)
    assert shown["default_model"] == {"name": "scripted", "because": "LLM_MODEL"}
    assert shown["aliases"] == {"fast": {"model_name": "gpt-5-mini"}}
    assert shown["environment"]["LLM_API_KEY"] == "[secret]"


def test_acp_has_no_default_model(monkeypatch, capsys):
    monkeypatch.delenv("LLM_MODEL")
    assert main(["acp"]) == 2
    assert "--model" in capsys.readouterr().err


@pytest.mark.both_stacks
@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("pd.DataFrame({'p': [1.5e-20, 0.1 + 0.2, None]})", [{"p": 1.5e-20}, {"p": 0.1 + 0.2}, {"p": None}]),
        ("pd.Series([7], pd.RangeIndex(2031, 2032, name='year'), name='n')", [{"year": 2031, "n": 7}]),
        ("pd.DataFrame({'k': ['a', 'a']}).groupby('k').k.count()", [{"k": "a", "k_": 2}]),
        ("pd.Series([1, None], dtype='Int64')", [1, None]),
        ("days", ["2031-05-09T00:00:00", None]),
        ("{'days': days.values, 'last': days[1]}", {"days": ["2031-05-09T00:00:00", None], "last": None}),
        ("days[:1].dt.to_period('M').to_frame('month')", [{"month": "2031-05"}]),
    ],
)  # fmt: skip
def test_tables_and_their_values_come_out_exactly(expression, result, capsys):
    Path("tables.py").write_text(
        "import pandas as pd\ndays = pd.Series(['2031-05-09', None], dtype='datetime64[ns]')\n"
        f"def get(): return {expression}"
    )
    assert main(["run", "tables.py:get", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["result"] == result


def test_a_notebook_saved_through_a_link_stays_private():
    nbformat.write(new_notebook(cells=[new_code_cell("6 * 7")]), "real.ipynb")
    Path("real.ipynb").chmod(0o600)
    Path("link.ipynb").symlink_to("real.ipynb")
    assert installed("run", "link.ipynb", "--output", "link.ipynb").stdout == "42\n"
    assert nbformat.read("real.ipynb", 4).cells[0].execution_count == 1
    assert Path("real.ipynb").stat().st_mode & 0o777 == 0o600

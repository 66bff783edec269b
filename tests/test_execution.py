import asyncio
import os
import signal
import sqlite3
import sys

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import last_message, py

from nooa_nb import Agent, CodeActConfig, CodeActStrategy, FakeLLMClient, set_approval, strategy
from nooa_nb.core.text import BoundedText
from nooa_nb.execution.inert_markup import is_inert


class Runner(Agent):
    def tidy(self):
        os.remove("data.csv")

    def run(self, x=None): ...

    @strategy(CodeActStrategy(CodeActConfig(cell_timeout=0.3)))
    async def hurried(self): ...


def told(code, x=None, agent=None):
    """What the model is told after running `code`."""
    agent = agent or Runner()
    agent.run(x, llm=(model := FakeLLMClient([py(code), "Done."])))
    return last_message(model.requests)


def test_a_traceback_holds_only_the_models_lines():
    message = told(
        "def f(df):\n    return df['Revnue']\nprint('before')\nf(x)", pd.DataFrame({"revenue": [1]})
    )
    assert message.splitlines() == [
        "before", "line 4: f(x)", "line 2: return df['Revnue']", "KeyError: 'Revnue'", "The nearest columns of x: 'revenue'",
    ]  # fmt: skip
    assert told("a = = 1") == "line 1: a = = 1\nSyntaxError: invalid syntax"


def test_output_of_threads_and_the_last_expression():
    code = """import threading, concurrent.futures
await asyncio.to_thread(print, 1)
thread = threading.Thread(target=print, args=[2]); thread.start(); thread.join()
with concurrent.futures.ThreadPoolExecutor() as pool: pool.submit(print, 3)
print(4, end='', file=sys.stderr)
np.float64(5)"""
    assert told(code) == "1\n2\n3\n4\n5.0"


def test_a_result_ends_the_step_through_any_except():
    model = FakeLLMClient([py("try: return_result(1)\nexcept: pass\nx.append(1)")])
    assert (Runner(llm=model).run(after := []), after) == (1, [])


def test_show_takes_five_images():
    assert "takes 5 images" in told("for _ in range(6): show(plt.subplots(figsize=(1, 1))[1])")


@pytest.mark.parametrize(
    "slow",
    [
        "while True: pass",
        "import time; time.sleep(600)",
        "await asyncio.sleep(600)",
        "re.match('(a+)+$', 'a' * 60 + 'b')",
        "while True:\n    try: await asyncio.sleep(600)\n    except BaseException: pass",
        "async def spin():\n    while True: pass\nawait asyncio.gather(spin(), spin())",
    ],
)
async def test_the_deadline_ends_a_step_and_keeps_its_work(slow):
    handler = signal.getsignal(signal.SIGALRM)
    model = FakeLLMClient([py(f"kept = 1\n{slow}"), py("return_result(kept)")])
    assert await Runner(llm=model).hurried() == 1
    assert "time limit of 0.3 s" in last_message(model.requests)
    assert (signal.getsignal(signal.SIGALRM), signal.getitimer(signal.ITIMER_REAL)) == (
        handler,
        (0, 0),
    )


async def test_a_cancelled_call_leaves_nothing_running():
    agent = Runner(
        llm=FakeLLMClient(
            [
                py(
                    "asyncio.create_task(asyncio.sleep(600))\nself.began.set()\nawait asyncio.sleep(600)"
                )
            ]
        )
    )
    agent.began, stdout = asyncio.Event(), sys.stdout
    call = asyncio.ensure_future(agent.hurried())
    await agent.began.wait()
    call.cancel()
    await asyncio.wait([call])
    await asyncio.sleep(0.01)
    assert call.cancelled()
    assert (asyncio.all_tasks(), sys.stdout) == ({asyncio.current_task()}, stdout)


@pytest.fixture
def files(tmp_path):
    (tmp_path / "folder").mkdir()
    for name in ("data.csv", "folder/inner.csv"):
        (tmp_path / name).write_text("a\n1\n")
    (tmp_path / ".env").write_text("DB_PASSWORD=hunter2hunter2\n")
    (tmp_path / "link.csv").symlink_to("data.csv")
    snapshot = lambda: {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}  # noqa: E731
    return snapshot


@pytest.mark.parametrize(
    "risky",
    [
        "os.remove('data.csv')",
        "os.replace('folder/inner.csv', 'data.csv')",
        "import shutil; shutil.rmtree('folder')",
        "open('link.csv', 'w')",
        "open('data.csv', 'a')",
        "x.to_csv('data.csv')",
        "name = 'data' + '.csv'; x.to_parquet(path=name)",
        "pl.from_pandas(x).write_csv('data.csv')",
        "import pyarrow as pa, pyarrow.parquet as pq; pq.write_table(pa.table(x), 'data.csv')",
        "import concurrent.futures as f\nwith f.ThreadPoolExecutor() as p: p.submit(os.remove, 'data.csv').result()",
        "try: os.remove('data.csv')\nexcept Exception: pass",
        "class Mine(Agent):\n    def go(self): os.remove('data.csv')\nMine().go()",
        "open('.env').read()",
        "pl.read_csv('.env')",
        "os.system('touch made')",
        "import subprocess; subprocess.run(['touch', 'made'])",
    ],
)
def test_with_nobody_to_ask_the_answer_is_no(files, risky):
    before = files()
    assert "nobody is there to approve" in told(risky, pd.DataFrame({"b": [2]}))
    assert files() == before


@pytest.mark.parametrize(
    "reach",
    [
        "import urllib.request as u; u.urlopen(x, b'{}')",
        "pl.read_csv(x)",
        "import socket, urllib.parse as u\nwith socket.socket() as s: s.connect(('127.0.0.1', u.urlsplit(x).port))",
    ],
)
def test_connections_ask(endpoint, reach):
    assert "may not connect to 127.0.0.1" in told(reach, endpoint.url + "/chat/completions")
    assert not endpoint.requests


@pytest.mark.parametrize(
    ("code", "refused"),
    [
        ("x.execute('DROP' + ' TABLE t')", True),
        ("x.cursor().executescript('select 1; /* c */ delete\\nfrom t')", True),
        ("x.execute('update \"t\" set a = 2')", True),
        ("pd.DataFrame({'a': [2]}).to_sql('t', x, if_exists='replace')", True),
        ("x.execute(\"select 'drop table t', a as last_update from t -- delete from t\")", False),
        ("pd.read_sql('select * from t', x).query('a > 0')", False),
    ],
)
def test_destructive_sql_on_an_open_connection(code, refused):
    connection = sqlite3.connect(":memory:")
    connection.executescript("create table t(a); insert into t values (1)")
    message = told(code, connection)
    assert ("Refused" in message, "Error" in message) == (refused, refused)
    assert connection.execute("select * from t").fetchall() == [(1,)]
    connection.close()


def test_harmless_work_and_the_agents_own_methods_do_not_ask(files, tmp_path):
    code = """import tempfile, shutil
frame = pd.read_csv('data.csv')
frame.to_csv('new.csv'); frame.to_parquet('new.csv'); os.rename('new.csv', 'newer.csv'); os.remove('newer.csv')
with tempfile.TemporaryDirectory() as folder: frame.to_csv(folder + '/a.csv')
with tempfile.TemporaryFile() as file: file.write(b'1')
frame.plot().figure.savefig('plot.png'); plt.close()
self.tidy()"""
    assert told(code) == "(no output)"
    assert not (tmp_path / "data.csv").exists()


def test_policies(files, tmp_path):
    set_approval("deny")
    assert "does not allow" in told("os.remove('data.csv')")
    set_approval("allow files, credentials")
    assert told("os.remove('data.csv'); open('.env').close()") == "(no output)"
    assert told("import pathlib; print(pathlib.Path('.env').read_text())") == "DB_PASSWORD=[secret]"
    assert "Refused" in told("os.system('true')")


def test_secrets_are_masked_wherever_they_come_from(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "env-secret-value")
    monkeypatch.setitem(globals(), "db_password", "global-secret-value")
    agent = Runner()
    agent.apiKey = "field-secret-value"
    settings = {
        "token": "sk-dict-secret-value",
        "url": "postgres://me:url-secret-value@db/x",
        "key": "customer_id",
    }
    message = told(
        "print(os.environ['SOME_API_KEY'], db_password, self.apiKey, x); int(db_password)",
        settings,
        agent,
    )
    assert message.count("[secret]") == 6
    assert "customer_id" in message
    assert "secret-value" not in repr(list(agent.events))


@given(st.integers(0, 300), st.integers(0, 300), st.integers(1, 50))
def test_no_cut_leaves_part_of_a_secret(before, after, size):
    FakeLLMClient(api_key="ZZZZQQQQZZZZ")
    text, bounded = "a" * before + "ZZZZQQQQZZZZ" + "b" * after, BoundedText(200)
    for start in range(0, len(text), size):
        bounded.write(text[start : start + size])
    assert not {"Z", "Q"} & set(str(bounded))
    assert str(bounded).startswith("a" * min(before, 100))
    assert str(bounded).endswith("b" * min(after, 100))


@pytest.mark.parametrize(
    "active",
    [
        "<img src=x>",
        "<p onclick='x'>",
        "<style>@import 'x'</style>",
        "<p style='background:u\\72l(x)'>",
        "<svg><image href=x>",
        "<svg><style><img src=x></style>",
        "<!--><img src=x>-->",
        "<img src=x ",
    ],
)
def test_active_markup_is_recognised(active):
    assert is_inert(pd.DataFrame({active: [active]})._repr_html_())
    assert not is_inert(active)

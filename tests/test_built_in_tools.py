import asyncio
import gzip
import json
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from support.configured import agent_with, call, told
from support.web import Site

import nooa_nb as nb
from nooa_nb import Agent, FakeLLMClient, ShellTools, ToolError
from nooa_nb.tools import web


def wait_until_gone(pid):
    deadline = time.monotonic() + 30
    while True:
        try:
            if psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        assert time.monotonic() < deadline, f"{pid} still runs"
        time.sleep(0.02)


def test_reading_listing_and_searching():
    files = {
        ".gitignore": "build/\n",
        "build/a.py": "x",
        "src/a.py": "x = 1\ny\nz",
        "src/B.TXT": "x",
    }
    for name, text in files.items():
        nb.write_file(name, text)
    Path("src/blob").write_bytes(b"x\0")
    assert nb.read_file("src/a.py", 1, 1).splitlines() == [
        "y",
        "[Lines 2 to 2. There is more: read on with offset=2.]",
    ]
    assert nb.list_directory(".", show_hidden=False).splitlines()[0] == "src/"
    hiding = nb.list_directory(), nb.glob("build/*"), nb.read_many_files(["build/a.py"])
    for said in (*hiding, nb.search_file_content("^x$", include="*.py")):
        assert said.endswith("file_path: build/]")
    assert nb.glob("*", "build") == "build/a.py"
    assert nb.glob("**/*.{py,txt}") == "src/B.TXT\nsrc/a.py"
    assert nb.glob("*.py", respect_git_ignore=False) == "build/a.py\nsrc/a.py"
    assert nb.search_file_content(r"^x") == "src/B.TXT:1:x\nsrc/a.py:1:x = 1"
    assert nb.read_many_files(["src/*"], ["*.py"]).startswith("--- src/B.TXT ---\nx\n\nNot read")


def test_file_tools_stay_inside_the_working_folder_links_included(tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "a.txt").write_text("needle")
    Path("folder").symlink_to(outside)
    Path("file.txt").symlink_to(outside / "a.txt")
    Path("dangling").symlink_to(outside / "new")
    for path in ("folder/a.txt", "file.txt", "dangling", str(outside / "a.txt"), "../x"):
        for attempt in (nb.read_file, lambda path: nb.write_file(path, "")):
            with pytest.raises(ToolError, match="outside the working folder"):
                attempt(path)
    assert nb.search_file_content("needle") == "No line matches."
    allowed = {"allowed_paths": [outside]}
    assert told(["read_file"], call("read_file", file_path="file.txt"), sandbox_config=allowed) == [
        "needle"
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_an_edit_keeps_encoding_line_ends_and_mode(encoding):
    (path := Path("a.txt")).write_bytes("é\r\none\r\ntwo\r\n".encode(encoding))
    path.chmod(0o750)
    nb.replace("a.txt", "one\ntwo", "1\n2")
    assert path.read_bytes() == "é\r\n1\r\n2\r\n".encode(encoding)
    assert path.stat().st_mode & 0o777 == 0o750


def test_a_failed_edit_changes_nothing_and_a_masked_secret_is_never_written_back():
    Path("a").write_text("x x y")
    edits = [{"old_string": "y", "new_string": "z"}, {"old_string": "x", "new_string": "w"}]
    with pytest.raises(ToolError, match=r"Edit 2: .* 2 times"):
        nb.multiedit_tool("a", edits)
    assert Path("a").read_text() == "x x y"
    Path(".env").write_text("DB_PASSWORD=test-value-0003\n")
    rewrite = call("write_file", file_path=".env", content="DB_PASSWORD=[secret]\nA=1\n")
    read, written = told(["read_file", "write_file"], call("read_file", file_path=".env"), rewrite)
    assert (read, "Not written" in written) == ("DB_PASSWORD=[secret]", True)


def patch(*lines):
    return nb.apply_patch("\n".join(["*** Begin Patch", *lines, "*** End Patch"]))


def test_a_patch_applies_whole_or_not_at_all():
    Path("a.py").write_text("def f():\n    return 1\ndef g():\n    return 1\n")
    Path("old").write_text("x")
    first = (
        "*** Add File: d/new",
        "+hi",
        "*** Delete File: old",
        "*** Update File: a.py",
        "*** Move to: b.py",
    )
    with pytest.raises(ToolError, match="lacks these lines"):
        patch(*first, "-no such line")
    with pytest.raises(ToolError, match="not a folder"):
        patch("*** Add File: new", "+x", "*** Add File: old/new", "+x")
    assert sorted(path.name for path in Path().iterdir()) == ["a.py", "old"]
    assert (
        patch(*first, "@@ def g():", "-    return 1", "+    return 2")
        == "Added d/new\nDeleted old\nUpdated a.py"
    )
    assert Path("b.py").read_text() == "def f():\n    return 1\ndef g():\n    return 2\n"
    assert nb.glob("*") == "b.py\nd/new"


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(st.lists(st.tuples(st.sampled_from(" +-"), st.text("a @*+-", max_size=3)), min_size=1))
def test_a_patch_gives_the_lines_that_it_describes(lines):
    Path("a").write_text("".join(f"{text}\n" for mark, text in lines if mark != "+"))
    patch("*** Update File: a", "@@", *(mark + text for mark, text in lines))
    assert Path("a").read_text() == "".join(f"{text}\n" for mark, text in lines if mark != "-")


def test_commands_code_and_background_tasks():
    def on_task(action):
        def reply(body):
            started = next(m["content"] for m in body["messages"] if m["role"] == "tool")
            return call(
                "background_task_manage_tool", action=action, pid=int(started.split()[-1][:-1])
            )

        return reply

    started, failed, code, slow, status, killed = told(
        ["run_shell_command", "background_task_manage_tool", "run_code_tool"],
        call("run_shell_command", command="echo up; sleep 600", is_background=True),
        call("run_shell_command", command="cat; echo bad >&2; exit 3"),
        call("run_code_tool", code_block="print(6 * 7)"),
        call("run_code_tool", code_block="while True: pass", timeout=200),
        on_task("status"),
        on_task("kill"),
    )
    assert (failed, code, slow) == ("bad\nExit code: 3", "42", "Stopped after 0.2 s.")
    assert ("(running)" in status, status[-2:], "(ended" in killed) == (True, "up", True)
    wait_until_gone(started.split()[-1][:-1])


async def test_shell_tools_keep_state_and_outlast_a_timeout_or_an_exit():
    shell = ShellTools(cwd=".")
    await shell.run("mkdir sub; cd sub; n=5")
    done = await shell.run("printf $n; echo bad >&2; false")
    assert (done.stdout, done.stderr, done.returncode) == ("5", "bad\n", 1)
    assert (await shell.run("echo 'unclosed")).returncode != 0
    await shell.write_file("a", "one")
    await shell.replace("a", "one", "two")
    assert (await shell.read("a"), Path("sub/a").read_text()) == ("two", "two")
    assert len(await shell.run("head -c 5000000 /dev/zero | tr '\\0' x")) < 41_000
    child = await shell.run("sleep 600 & echo $!")
    assert (await shell.run("wait", timeout=0.2)).returncode == 124
    wait_until_gone(child)
    assert (await shell.run("exit 4")).returncode == 4
    assert await shell.run("cat a") == "two"
    pid = await shell.run("echo $$")
    await shell.close()
    wait_until_gone(pid)


async def test_monitor_gives_lines_and_cancelling_ends_the_group():
    assert [line async for line in nb.monitor("seq 30000; printf end")][-2:] == ["30000", "end"]
    seen = asyncio.Queue()

    async def watch():
        async for line in nb.monitor("sleep 600 & echo $!; wait"):
            seen.put_nowait(line)

    task = asyncio.create_task(watch())
    pid = await seen.get()
    task.cancel()
    await asyncio.wait([task])
    wait_until_gone(pid)


def test_a_command_ends_when_the_process_that_started_it_is_killed():
    code = "import asyncio, os, nooa_nb\nprint(asyncio.run(nooa_nb.run_shell_command('sleep 600 & echo $!')), flush=True)\nos.kill(os.getpid(), 9)"
    wait_until_gone(subprocess.run([sys.executable, "-c", code], capture_output=True).stdout)


@pytest.mark.parametrize(
    "address",
    "127.0.0.1 10.0.0.1 192.168.0.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::".split(),
)
def test_which_addresses_are_private(address):
    assert not web.is_public(address)
    assert web.is_public("93.184.216.34")


def test_web_fetch_is_bounded_and_refuses_private_addresses_also_after_a_redirect(monkeypatch):
    release = threading.Event()
    with Site() as site, Site() as other:
        private = other.page("/", "private")
        urls = [
            private,
            site.page("/away", "", status=302, Location=private),
            site.page("/loop", "", status=302, Location="/loop"),
            site.page(
                "/big",
                gzip.compress(b"x" * 20_000_000),
                "text/plain",
                **{"Content-Encoding": "gzip"},
            ),
            site.page("/old", b'<meta charset="latin-1"><a href="/b">caf\xe9</a>'),
            site.page("/png", b"\x89PNG", "image/png"),
            site.page("/cut", "x" + "é" * 1_100_000, "text/plain"),
            site.page("/flaw", "café".encode() + b"\xff", "text/html; charset=utf-8"),
        ]
        allowed = {"allowed_hosts": [site.host]}
        said = told(
            ["web_fetch"], *(call("web_fetch", url=url) for url in urls), sandbox_config=allowed
        )
        monkeypatch.setattr(web, "SECONDS", 0.2)
        slow = call("web_fetch", url=site.page("/slow", lambda: release.wait() and b""))
        assert "did not answer in 0.2 s" in told(["web_fetch"], slow, sandbox_config=allowed)[0]
        release.set()
    assert ["private address" in text for text in said[:2]] == [True, True]
    assert other.asked == []
    assert "redirects more than" in said[2]
    assert len(said[3]) < 41_000
    assert said[4] == f"[café]({site.url}/b)"
    assert "not text" in said[5]
    assert (said[6][:3], said[7]) == ("xéé", "café\ufffd")


def test_todos_and_saved_facts():
    todo = call("write_todos", todos=[{"content": "Plan", "status": "completed"}])
    said = told(["write_todos", "save_memory"], todo, call("save_memory", fact="Use\nmetres."))
    assert said == ["[x] Plan", "Saved."]
    later = agent_with("ok", tools=["save_memory"])
    later.run("Hi")
    assert later.llm.requests[0]["messages"][0]["content"].endswith("\n- Use metres.")


def _images_sent(**arguments):
    llm = FakeLLMClient([call("read_visual_file", **arguments), "ok"], media_inputs=["image"])
    Agent(config=agent_with(tools=["read_visual_file"]).config, llm=llm).run("Look")
    return str(llm.requests[-1]).count("data:image/png;base64")


def test_an_image_reaches_a_model_that_can_see():
    Image.new("RGB", (3000, 30)).save("a.jpg")
    assert _images_sent(file_path="a.jpg") == 1


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_frames_of_a_video_reach_the_model():
    subprocess.run("ffmpeg -v error -f lavfi -i testsrc=d=3:s=64x64:r=5 a.avi".split(), check=True)
    assert _images_sent(file_path="a.avi", video_frame_interval=1) == 3


def test_a_file_in_an_old_encoding_is_named_as_such_and_never_spoilt():
    Path("a.csv").write_bytes(saved := "café,1\n".encode("cp1252"))
    assert "not UTF-8" in nb.read_file("a.csv")
    with pytest.raises(ToolError, match="not UTF-8"):
        nb.replace("a.csv", "1", "thé")
    with pytest.raises(ToolError, match="not UTF-8"):
        nb.write_file("a.csv", "caf\ufffd,2\n")
    assert Path("a.csv").read_bytes() == saved


def test_a_command_does_not_give_away_the_keys_of_an_env_file():
    Path(".env").write_text("DB_PASSWORD=test-value-0517\n")
    said = told(["run_shell_command"], call("run_shell_command", command="cat .env"))
    assert said == ["DB_PASSWORD=[secret]"]


@pytest.mark.parametrize("binding", ["nexau.archs.tool.builtin:replace", "nooa_nb:replace"])
def test_edits_never_run_together_even_when_lazy(binding):
    assert not nb.Tool("replace", "", {}, binding, lazy=True).parallel


def test_keys_are_masked_in_any_env_file_also_when_only_its_end_is_read():
    Path("prod.env").write_text("export DB_PASSWORD='test value 0518'\n")
    assert told(["run_shell_command"], call("run_shell_command", command="cat prod.env")) == [
        "export DB_PASSWORD='[secret]'"
    ]
    Path(".env.local").write_text("A=1\nDB_PASSWORD=test-value-0519\n")
    reading = call("read_file", file_path=".env.local", offset=1)
    assert told(["read_file"], reading) == ["DB_PASSWORD=[secret]"]


def test_missing_values_dates_and_long_indexes_reach_the_model_whole():
    days = pd.Series(["2031-05-09", None], dtype="datetime64[ns]")
    value = {"rows": [{"day": day} for day in days], "days": days.values, "ids": pd.RangeIndex(500)}
    said = json.loads(told([nb.Tool("get", "", {}, lambda: value)], call("get"))[0])
    assert said["rows"] == [{"day": "2031-05-09T00:00:00"}, {"day": None}]
    assert (said["days"], said["ids"]) == (["2031-05-09T00:00:00", None], list(range(500)))

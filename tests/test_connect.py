import json
import stat
from pathlib import Path

import pytest
from support import py
from support.endpoint import Http

from nooa_nb import AuthenticationError, ConfigError, Task, get_llm_client
from nooa_nb.cli.main import main
from nooa_nb.core.protocols import Request
from nooa_nb.models.alias_saving import save_alias
from nooa_nb.models.aliases import read_aliases
from nooa_nb.models.keys import find_key, store_key

USER_FILE = Path(".config/nooa_nb/llm_config.yaml")
PASSING = ["ready", json.dumps({"total": 42}), py("print(6 * 7)"), "5", "ready", "ready"]


def connect(endpoint, *more):
    return main(["connect", "lab/tiny", "--as", "lab", "--endpoint", endpoint.url, *more])


def test_the_command_checks_and_saves_an_alias(endpoint, capsys, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "test-key-0000")
    endpoint.script(*PASSING, "red", Http(400, "no audio here"), "blank")
    options = "--api-key-env LAB_KEY --context-window 8k --media image,audio,pdf --yes"
    assert connect(endpoint, *options.split()) == 0
    printed = capsys.readouterr().out
    for line in (
        "ok     typed answer",
        "ok     tools",
        "note   caching",
        "ok     image",
        "note   audio",
        "ok     pdf",
    ):
        assert line in printed
    assert "test-key-0000" not in printed + USER_FILE.read_text()
    assert endpoint.headers[0]["Authorization"] == "Bearer test-key-0000"
    client = get_llm_client("lab")
    assert (client.model, client.context_window) == ("lab/tiny", 8000)


@pytest.mark.parametrize("replies", [[Http(401, "bad key")], ["ready", "forty-two"]])
def test_nothing_is_saved_unless_route_and_typed_answer_pass(endpoint, capsys, replies):
    endpoint.script(*replies)
    assert connect(endpoint, "--yes") == 1
    assert "nothing was saved" in capsys.readouterr().err
    assert not USER_FILE.exists()


def test_with_nobody_to_ask_nothing_is_paid_for_or_saved(endpoint, capsys):
    assert connect(endpoint) == connect(endpoint, "--no-probe") == 2
    assert "--yes" in capsys.readouterr().err
    assert not USER_FILE.exists()
    assert connect(endpoint, "--no-probe", "--yes") == 0
    assert not endpoint.requests


@pytest.mark.both_stacks
def test_the_magic_asks_its_way_through_and_keeps_the_key_in_a_private_file(
    kernel, endpoint, tmp_path
):
    kernel.run(
        f"import os\nusual = os.environ['XDG_CONFIG_HOME']\nos.environ['XDG_CONFIG_HOME'] = {str(tmp_path / '.config')!r}"
    )
    answers = [endpoint.url, "lab/tiny", "test-key-1111", "f", "lots", "32,000", "", "none", "lab"]
    try:
        declined = kernel.run("%agent connect", answers=[*answers, "n", "n"])
        assert "may charge" in declined.questions[-2]
        assert not endpoint.requests
        assert not USER_FILE.parent.exists()
        endpoint.script(*PASSING, "Hello.")
        ran = kernel.run("%agent connect", answers=[*answers, "y", "y"])
        assert "Hello." in kernel.run("%%agent --model lab\nHi").text
    finally:
        kernel.run("os.environ['XDG_CONFIG_HOME'] = usual")
    assert endpoint.headers[-1]["Authorization"] == "Bearer test-key-1111"
    assert "test-key-1111" not in ran.text + USER_FILE.read_text()
    [key_file] = USER_FILE.with_name("keys").iterdir()
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    assert read_aliases(USER_FILE)["lab"]["context_window"] == 32_000


async def test_a_providers_key_never_goes_to_another_address(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test-key-2222")
    main(
        [
            "connect",
            "gpt-5-mini",
            "--as",
            "openai",
            "--endpoint",
            endpoint.url,
            "--yes",
            "--no-probe",
        ]
    )
    endpoint.script("Hi")
    await get_llm_client("openai").reply(Request("", [Task("Hi")]))
    assert "Authorization" not in endpoint.headers[0]


def test_a_key_file_that_others_can_read_is_refused():
    path = store_key("SOME_API_KEY", "test-key-3333")
    assert find_key("SOME_API_KEY") == "test-key-3333"
    path.chmod(0o644)
    with pytest.raises(AuthenticationError, match="chmod 600"):
        find_key("SOME_API_KEY")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# mine\n",
        "models:  # mine",
        "models:\n    # mine\n    a:\n        model_name: x\n\n    # mine too\n    b: {model_name: y}\nversion: 1\n",
        "\ufeffmodels:\r\n  b:\r\n    model_name: y  # mine\r\n    media_inputs:\r\n    - pdf",
        "models: {a: {model_name: x}, b: {model_name: y}}",
    ],
)
def test_saving_keeps_the_other_aliases_and_the_comments(text):
    (path := Path("llm_config.yaml")).write_bytes(text.encode())
    before = read_aliases(path)
    save_alias(path, "a", {"model_name": "new"})
    assert read_aliases(path) == before | {"a": {"model_name": "new"}}
    assert path.read_text().count("# mine") == text.count("# mine")


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("models:\n  a:\n    model_name: 'half", 3),
        ("models:\n  a:\n    model_name: m\n  b:\n", 4),
        ("models:\n  a:\n    model_name: m\n    api_ba", 4),
        ("models:\n  a:\n    model_name: m\n    context_window: 8k\n", 4),
        ("mode", 1),
    ],
)
def test_a_damaged_alias_file_names_its_line_and_is_never_overwritten(endpoint, capsys, text, line):
    USER_FILE.parent.mkdir(parents=True)
    USER_FILE.write_text(text)
    assert connect(endpoint, "--yes") == 2
    with pytest.raises(ConfigError, match=f"llm_config.yaml, line [{line}{line + 1}]"):
        save_alias(USER_FILE, "b", {"model_name": "m"})
    assert "llm_config.yaml, line" in capsys.readouterr().err
    assert USER_FILE.read_text() == text
    assert not endpoint.requests


@pytest.mark.parametrize(
    "option", ["--api-key-env=sk-pasted-in-its-place", "--endpoint=http://pasted@127.0.0.1:9/v1"]
)
def test_a_key_typed_in_the_wrong_place_is_neither_saved_nor_shown(endpoint, capsys, option):
    assert connect(endpoint, option, "--no-probe", "--yes") != 0
    assert not USER_FILE.exists()
    assert "pasted" not in "".join(capsys.readouterr())


def test_a_stored_key_is_named_by_its_file(endpoint, capsys):
    path = store_key("LAB_KEY", "test-key-0000")
    assert connect(endpoint, "--api-key-env", "LAB_KEY", "--no-probe", "--yes") == 0
    assert f"{path} (delete it" in capsys.readouterr().out

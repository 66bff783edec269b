from dataclasses import dataclass

import pandas as pd
import pytest
from support import last_message, py

from nooa_nb import Agent, FakeLLMClient
from nooa_nb.core.secrets import holds_secret, is_secret, learn_secrets, mask, remember_secret


class Printer(Agent):
    def look(self, x): ...


def told(code, x=None):
    Printer(llm=(model := FakeLLMClient([py(code), "Done."]))).look(x)
    return str(model.requests)


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("OPENAI_API_KEY_PROD", "anything", True),
        ("DB_PASS", "correcthorse", True),
        ("clientSecret", "anything", True),
        ("HF_TOKEN", "hf_abcdefghijklmnopqrstuvwxyz", True),
        ("key", "9f86d081884c7d659a2feaa0", True),
        ("sort_key", "revenue_2023", False),
        ("key", "total_revenue_2023_q4", False),
        ("PWD", "/home/a1b2c3d4e5f6g7h8", False),
        ("api_key_env", "OPENAI_API_KEY", False),
        ("secretary", "anything", False),
    ],
)
def test_what_counts_as_a_secret(name, value, secret):
    assert is_secret(name, value) is secret


def test_secrets_inside_objects_classes_and_lists():
    @dataclass
    class Settings:
        api_key: str

    class Config:
        API_KEY = "class-hush-hush"

    things = {"s": Settings("field-hush-hush"), "c": Config, "api_keys": ["list-hush-hush"]}
    sent = told("print(x, x['c'].API_KEY)", things)
    assert "Settings(api_key='[secret]')" in sent.replace("\\", "")
    assert "hush" not in sent


def test_a_secret_that_a_table_cut_short(monkeypatch):
    monkeypatch.setenv("LONG_API_KEY", key := "sk-proj-" + "Zq7" * 40)
    assert "Zq7" not in told("print(x)", pd.Series([key]))


def test_a_stock_password_does_not_mask_data():
    learn_secrets({"POSTGRES_PASSWORD": "postgres"})
    assert mask("rows from postgres") == "rows from postgres"


def test_stop_iteration_names_its_line():
    assert "line 1: next(iter([]))\\nStopIteration" in told("next(iter([]))")


@pytest.mark.both_stacks
def test_an_error_under_a_magic_goes_masked_to_the_model(kernel, endpoint):
    kernel.run("api_key = 'sk-live-' + '9' * 11")
    endpoint.script(py("print('\\ud83d')\n%time y = int(api_key)"), "Done.")
    assert "9999" not in kernel.run("%%agent\nGo").text
    assert "ValueError" in last_message(endpoint.requests)


def test_half_a_surrogate_pair_is_replaced_but_is_no_secret():
    remember_secret("sk-half-0123456789")
    assert mask("caf\udce9 sk-half-0123456789") == "caf\ufffd [secret]"
    assert not holds_secret("caf\udce9")
    assert holds_secret("key=sk-half-0123456789")
    assert holds_secret("postgres://ann:hunter22@db/shop")

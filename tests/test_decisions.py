import enum
import itertools
import json
import math
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Annotated, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel
from support import last_message, says

from nooa_nb import (
    Agent,
    BooleanDecision,
    ChoiceDecision,
    ConfigError,
    Criteria,
    DecideStrategy,
    DecisionClient,
    DecisionModel,
    FakeLLMClient,
    GenerationError,
    Instructions,
    ModelError,
    ScoreDecision,
    Threshold,
    get_llm_client,
    print_prompt,
    strategy,
)
from nooa_nb.agents.decisions.ballots import ballot_for
from nooa_nb.core.events import Reply


class Team(enum.Enum):
    BILLING = "billing"
    SHIPPING = "shipping"


TEAMS = Criteria(by_value={Team.BILLING: "Charges", Team.SHIPPING: "Parcels"})
MOODS = Criteria("calm", "annoyed", "angry")


class Triage(BaseModel):
    team: Annotated[ChoiceDecision[Team], TEAMS, Instructions("Which team?"), Threshold(0.9)]
    refund: Annotated[bool, Instructions("Is a refund asked for?")]
    mood: Annotated[ScoreDecision, MOODS, Instructions("How upset?")]


def likely(**odds):
    """A reply of the first token, with these probabilities."""
    top = [{"token": token, "logprob": math.log(p)} for token, p in odds.items()]
    return says(top[0]["token"]) | {"logprobs": {"content": [top[0] | {"top_logprobs": top}]}}


def decider(annotation):
    @strategy(DecideStrategy())
    def decide(text: str) -> annotation:
        """Sort this message."""
        ...

    return decide


@pytest.mark.parametrize(
    ("annotation", "reply", "expected"),
    [
        (bool, "Yes.", True),
        (bool, "**no**, it is not", False),
        (Annotated[Team, TEAMS], "Shipping", Team.SHIPPING),
        (Literal["pay", "post"], "B", "post"),
        (Literal[1, 2], "2", 2),
        (Annotated[float, MOODS], "2", 2.0),
        (Annotated[float, MOODS], likely(**{"2": 0.5, "1": 0.5}), 1.5),
        (bool, likely(No=0.3, Yes=0.3, yes=0.3), True),
        (
            Annotated[Annotated[Team, TEAMS] | None, Threshold(0.8)],
            likely(billing=0.7, sh=0.3),
            None,
        ),
        (Annotated[bool, Threshold(0.8)], likely(No=0.9, Yes=0.1), False),
        (BooleanDecision, likely(Yes=0.25, No=0.25, Maybe=0.5), BooleanDecision(True, 0.5)),
    ],
)
def test_a_chat_model_decides_in_one_short_reply(annotation, reply, expected):
    client = FakeLLMClient([reply])
    assert decider(annotation)("Hi", llm=client) == expected
    assert client.requests[0]["logprobs"] is True


def test_a_model_of_fields_with_evidence():
    replies = likely(billing=0.75, ship=0.25), "yes", likely(**{"1": 0.5, "0": 0.25, "2": 0.25})
    client = FakeLLMClient(replies)
    result = decider(Triage)("Charged twice", decision_model=DecisionModel.from_llm(client))
    assert (result.team.value, result.team.selected, result.refund) == (None, Team.BILLING, True)
    assert result.team.probabilities[Team.SHIPPING] == pytest.approx(0.25)
    assert result.team.confidence == pytest.approx(0.5)
    assert (result.mood.value, result.mood.legend[2]) == (1, "angry")
    assert "Which team?\nbilling: Charges\nshipping: Parcels" in last_message(client.requests[:1])


def test_an_option_that_is_not_listed_is_not_ruled_out():
    client = FakeLLMClient([likely(Yes=0.3, The=0.2, It=0.1)])
    assert decider(BooleanDecision)("Hi", llm=client).probability_true == pytest.approx(0.75)


@pytest.mark.parametrize(
    ("annotation", "word", "expected"),
    [(Literal["up", "down", "level"], "level", "level"), (bool, "No", False)],
)
def test_the_option_that_was_said_wins_though_it_is_outside_the_top_list(
    annotation, word, expected
):
    reply = likely(**{word: 0.001, "The": 0.9})
    del reply["logprobs"]["content"][0]["top_logprobs"][0]
    assert decider(annotation)("Hi", llm=FakeLLMClient([reply])) == expected


def test_history_is_told_when_it_is_asked_for():
    class Desk(Agent, llm=FakeLLMClient(["Yes", "No"])):
        @strategy(DecideStrategy(history=True))
        def is_new(self, text: str) -> bool: ...

    desk = Desk()
    assert [desk.is_new("first"), desk.is_new("second")] == [True, False]
    assert '"first"\n{"answer": {"noul": true}}' in last_message(desk.llm.requests)


def test_no_probability_is_ever_invented():
    for annotation in (BooleanDecision, Annotated[bool, Threshold(0.5)]):
        client = FakeLLMClient(itertools.repeat("Yes"))
        with pytest.raises(ConfigError, match="no probabilities"):
            decider(annotation).map(map(str, range(100)), llm=client)
        assert len(client.requests) == 1


def test_a_refusal_of_logprobs_is_learnt_and_vague_replies_go_back():
    client = FakeLLMClient([ModelError("logprobs are not supported", 400), "No idea", "No", "Yes"])
    assert decider(bool).map(["a", "b"], llm=client) == [False, True]
    assert ["logprobs" in body for body in client.requests] == [True, False, False, False]
    with pytest.raises(GenerationError, match="none of the options"):
        decider(Literal["pay", "post"])("Hi", llm=FakeLLMClient(["A parcel is late"] * 4))


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        (Team, "Say what the members"),
        (float, "2 to 10 levels"),
        (Annotated[float, Criteria("one")], "2 to 10 levels"),
        (Annotated[Team, Criteria(by_value={Team.BILLING: "x"})], "one text for each"),
        (str, "cannot decide a str"),
        (Literal["only"], "two or more"),
    ],
)
def test_a_type_that_cannot_be_decided_costs_no_request(annotation, message):
    with pytest.raises(ConfigError, match=message):
        decider(annotation)("Hi", llm=FakeLLMClient())


def test_the_decision_model_is_scoped_like_llm():
    def model(word):
        return FakeLLMClient(itertools.repeat(word))

    source = Literal["agent", "instance", "method", "call", "llm"]

    class Child(Agent):
        @strategy(DecideStrategy())
        def who(self) -> source: ...

    class Parent(Child, llm=model("llm"), decision_model=model("agent")):
        @strategy(DecideStrategy(), decision_model=model("method"))
        def fixed(self) -> source: ...

        def build(self):
            return Child()

    assert Child(llm=model("llm")).who() == "llm"
    assert Parent().who() == Parent().build().who() == "agent"
    assert Parent(decision_model=model("instance")).who() == "instance"
    assert Parent().fixed() == "method"
    assert Parent().fixed(decision_model=model("call")) == "call"


async def test_the_prompt_can_be_printed(capsys):
    await print_prompt(decider(Triage), "Hi", llm=FakeLLMClient())
    assert "Reply with exactly one of: Yes, No" in capsys.readouterr().out


@given(st.lists(st.text("abAB1 .*", min_size=1, max_size=4), min_size=2, max_size=6, unique=True))
def test_every_option_can_be_chosen(labels):
    criteria = {label: label for label in labels}
    ballot = ballot_for({"type": "choice", "instructions": "", "criteria": criteria})
    assert [ballot.count(Reply(word))["choice"] for word in ballot.labels] == labels
    ballot = ballot_for({"type": "choice", "instructions": "", "criteria": criteria}, framed=True)
    replies = [f'{{"value": "{word}"' for word in ballot.labels]
    assert all(re.fullmatch(ballot.regex, reply) for reply in replies)
    assert [ballot.count(Reply(reply))["choice"] for reply in replies] == labels


def test_a_local_model_answers_inside_json_and_the_odds_are_those_of_the_option():
    pieces = [
        {'{"': 1},
        {"value": 1},
        {'":': 1},
        {' "': 1},
        {"value": 0.75, "price": 0.25},
        {'"': 1},
    ]
    tokens = [likely(**piece)["logprobs"]["content"][0] for piece in pieces]
    reply = says('{"value": "value"') | {"logprobs": {"content": tokens}}
    client = FakeLLMClient([reply], model="local")
    result = decider(ChoiceDecision[Literal["price", "value"]])("Hi", llm=client)
    assert result.probabilities == pytest.approx({"price": 0.25, "value": 0.75})
    assert client.requests[0]["regex"] == r'\{"value": "(price|value)"'


@pytest.fixture
def hosted():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.seen.append((self.path, self.headers["Authorization"], body))
            status, reply = server.replies.pop(0)
            self.send_response(status)
            self.send_header("Retry-After", "0")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.replies = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/api/alpha/decisions"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_hosted_model_answers_all_questions_in_one_request(hosted):
    answers = {
        "team": {"choice": "billing", "confidence": 0.4, "probabilities": {"billing": 0.95, "shipping": 0.05}},
        "refund": {"noul": 0.2},
        "mood": {"score": 1.4, "confidence": 0.3, "probabilities": {"0": 0, "1": 0.6, "2": 0.4}},
    }  # fmt: skip
    hosted.replies += [
        (429, {}),
        (200, {"answers": answers, "usage": {"input_tokens": 9, "cost": 0.5}}),
    ]
    client = DecisionClient("typesafe/jev-1.13", endpoint=hosted.url, api_key="test-key-0000")
    results = decider(Triage).map(["Charged twice"], decision_model=client)
    (result,), (path, key, body) = results, hosted.seen[-1]
    assert (result.team.value, result.team.confidence) == (Team.BILLING, 0.4)
    assert (result.refund, result.mood.value, results.batch.usage.cost) == (False, 1.4, 0.5)
    assert (path, key) == ("/api/alpha/decisions", "Bearer test-key-0000")
    assert body.keys() == {"model", "state", "questions"}
    assert "Charged twice" in body["state"]
    assert [(q["type"], q.get("criteria")) for q in body["questions"].values()] == [
        ("choice", {"billing": "Charges", "shipping": "Parcels"}),
        ("noul", None),
        ("score", ["calm", "annoyed", "angry"]),
    ]


@pytest.mark.parametrize(
    "reply", [{"answers": {"answer": {"noul": 1.7}}}, {"answers": {}}, {"id": 1}]
)
def test_an_alias_names_a_hosted_model_and_a_bad_answer_is_an_error(hosted, reply):
    entry = f"{{model_name: jev, client_type: decision, api_base: '{hosted.url}'}}"
    Path("llm_config.yaml").write_text(f"models:\n  quick: {entry}")
    hosted.replies.append((200, reply))
    with pytest.raises(GenerationError, match=r"no (valid answer|answers)"):
        decider(bool)("Hi", decision_model="quick")


@pytest.mark.local_model
def test_the_local_model_always_gives_an_option_and_its_probability():
    client = get_llm_client("local/HuggingFaceTB/SmolLM2-135M-Instruct")
    (result,) = decider(Annotated[ChoiceDecision[Team], TEAMS]).map(["Charged twice!"], llm=client)
    assert sum(result.probabilities.values()) == pytest.approx(1)
    assert 0 < min(result.probabilities.values()) < 0.5

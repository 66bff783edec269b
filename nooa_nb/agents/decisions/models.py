"""Decision models. Each takes `params["questions"]`, and replies with the answers as JSON."""

import json
from dataclasses import replace
from typing import Any

from nooa_nb.agents.decisions.ballots import Ballot, ballot_for
from nooa_nb.core.attachments import kinds_taken
from nooa_nb.core.errors import GenerationError, ModelError
from nooa_nb.core.events import Feedback, Json, Reply, Task, Usage
from nooa_nb.core.protocols import Listener, Model, Request
from nooa_nb.core.run import MAX_RETRIES
from nooa_nb.core.text import shorten
from nooa_nb.models.client import LLMClient
from nooa_nb.models.direct import DirectSender
from nooa_nb.models.messages import build_body
from nooa_nb.models.names import as_model, is_local
from nooa_nb.models.settings import ModelSettings, OnChunk
from nooa_nb.prompts import prompt

ENDPOINT = "https://openrouter.ai/api/alpha/decisions"
_HOSTED: Json = {"client_type": "decision", "media_inputs": [], "cache_markers": False}
_MOST_LOCALLY = 200  # a small model spreads its odds thinly, and no provider caps the list at 20
_LOGPROBS = {"logprobs": True, "top_logprobs": 20}


class DecisionModel(LLMClient):
    """A model that answers closed questions."""

    @staticmethod
    def from_llm(llm: Model | str) -> "DecisionModel":
        """Any chat model: one short reply a question, with probabilities from its logprobs."""
        return ChatDecisions(as_model(llm))


class DecisionClient(DecisionModel):
    """A hosted decision model. It answers all the questions of a call in one request."""

    def __init__(
        self, model: str, endpoint: str | None = None, api_key: str | None = None, **options: Any
    ) -> None:
        given = {**options, "api_base": endpoint or ENDPOINT, "api_key": api_key}
        settings = ModelSettings.from_keywords(model, given | _HOSTED)
        super().__init__(settings, _DecisionSender(settings))

    def body(self, request: Request, stream: bool = False) -> Json:
        """`messages` are for people to read. The sender leaves them out."""
        state = "\n\n".join(filter(None, [request.system, _state(request)]))
        questions = request.params["questions"]
        readable = f"{state}\n\n{json.dumps(questions, ensure_ascii=False, indent=1)}"
        messages = [{"role": "user", "content": readable}]
        return {"messages": messages, "state": state, "questions": questions}


class _DecisionSender(DirectSender):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._url = settings.api_base or ENDPOINT

    async def send(self, body: Json, on_chunk: OnChunk) -> None:
        def as_chat(reply: Json) -> None:
            if "answers" not in reply and "error" not in reply:
                raise ModelError(
                    f"{self._settings.model} sent no answers: {shorten(str(reply), 200)} Check endpoint."
                )
            usage = reply.get("usage") or {}
            counts = {
                "prompt_tokens": usage.get("input_tokens"),
                "completion_tokens": usage.get("output_tokens"),
            }
            choice = {"message": {"content": json.dumps(reply.get("answers"))}}
            on_chunk({**reply, "choices": [choice], "usage": counts | usage})

        await super().send({"state": body["state"], "questions": body["questions"]}, as_chat)


class ChatDecisions(DecisionModel):
    def __init__(self, llm: Any) -> None:
        super().__init__(getattr(llm, "settings", None) or ModelSettings(llm.model), llm)
        self.llm, self.context_window = llm, llm.context_window
        self._is_local = is_local(self.model)
        self._logprobs = _LOGPROBS | ({"top_logprobs": _MOST_LOCALLY} if self._is_local else {})

    @property
    def media_inputs(self) -> Any:
        return kinds_taken(self.llm)

    def body(self, request: Request, stream: bool = False) -> Json:
        """The messages of every question, for people to read."""
        asked = (self._request(request, ballot) for ballot in self._ballots(request).values())
        return {"messages": [m for one in asked for m in build_body(one, {}, None)["messages"]]}

    async def reply(self, request: Request, listener: Listener | None = None) -> Reply:
        answers, usage = {}, Usage()
        for name, ballot in self._ballots(request).items():
            answers[name], spent = await self._answer(self._request(request, ballot), ballot)
            usage += spent
        return Reply(json.dumps(answers), usage=usage, model=self.model)

    def _ballots(self, request: Request) -> dict[str, Ballot]:
        questions = request.params["questions"].items()
        # Yes or no comes more surely as a plain word.
        return {
            name: ballot_for(question, framed=self._is_local and question["type"] != "noul")
            for name, question in questions
        }

    def _request(self, request: Request, ballot: Ballot) -> Request:
        # The question comes first, as it is the same for every row and caches keep it.
        task = next(event for event in reversed(request.events) if isinstance(event, Task))
        events = [Task(f"{ballot.text}\n\n{_state(request)}".strip(), media=task.media)]
        grammar = {"regex": ballot.regex} if self._is_local else {}
        return Request(request.system, events, params=grammar)

    async def _answer(self, request: Request, ballot: Ballot) -> tuple[Json, Usage]:
        usage = Usage()
        for _ in range(MAX_RETRIES + 1):
            reply = await self._ask(request)
            usage += reply.usage
            if answer := ballot.count(reply):
                return answer, usage
            request = replace(request, events=[*request.events, reply, Feedback(ballot.demand)])
        raise GenerationError(
            f"{self.model} chose none of the options in {MAX_RETRIES + 1} tries. It last said "
            f"{shorten(reply.text, 100)!r}. Reword the task or use a stronger model."
        )

    async def _ask(self, request: Request) -> Reply:
        asked = self._logprobs
        try:
            reply: Reply = await self.llm.reply(replace(request, params=request.params | asked))
        except ModelError as error:
            if not asked or "logprob" not in str(error).lower():
                raise
            self._logprobs = {}
            return await self._ask(request)
        return reply


def _state(request: Request) -> str:
    """What is to be decided on, after any earlier calls and their results."""
    told = [
        e.prompt if isinstance(e, Task) else e.text
        for e in request.events
        if isinstance(e, Task | Reply)
    ]
    earlier = prompt("decided_earlier", calls="\n".join(told[:-1])) if told[:-1] else ""
    return f"{earlier}\n{told[-1]}".strip()


def as_decision_model(chosen: Any) -> DecisionModel:
    """A decision model as it is; a client or a name as the decision model that goes with it."""
    if isinstance(chosen, DecisionModel):
        return chosen
    client = as_model(chosen)
    if "_decisions" not in vars(client):  # kept, with its connections and what it has learnt
        vars(client)["_decisions"] = _decisions_of(client)
    model: DecisionModel = vars(client)["_decisions"]
    return model


def _decisions_of(client: Any) -> DecisionModel:
    settings = getattr(client, "settings", None)
    if settings and (settings.client_type == "decision" or settings.model.startswith("typesafe/")):
        return hosted(settings)
    return ChatDecisions(client)


def hosted(settings: ModelSettings) -> DecisionClient:
    names = ("api_key_env", "max_retries", "timeout", "input_price", "output_price")
    kept = {name: getattr(settings, name) for name in names}
    return DecisionClient(settings.model, settings.api_base, settings.api_key, **kept)

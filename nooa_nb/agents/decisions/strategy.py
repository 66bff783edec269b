"""The strategy for closed questions."""

from dataclasses import dataclass

from nooa_nb.agents.calls import Call, fields_of
from nooa_nb.agents.decisions.models import as_decision_model
from nooa_nb.agents.decisions.questions import questions_of
from nooa_nb.core.events import Task
from nooa_nb.core.run import Run
from nooa_nb.core.secrets import mask_data
from nooa_nb.core.text import paragraphs


@dataclass(frozen=True)
class DecideStrategy:
    """Chooses among the options that the return type allows. With `history`, it sees earlier calls."""

    history: bool = False
    decides = True  # so it takes `decision_model=` before `llm=`

    def prepare(self, call: Call) -> Run:
        questions = questions_of(call.result)
        remembers = self.history and not call.alone
        return Run(
            name=call.title,
            model=as_decision_model(call.model),
            system=call.system(""),
            task=Task(
                paragraphs(fields_of(call.agent), call.arguments_in_full()), media=call.media()
            ),
            conclude=questions,
            params={"questions": mask_data(questions.asked(call.task()))},
            max_steps=1,
            max_retries=0,
            log=call.agent._log if call.agent is not None and remembers else None,
            owner=call.agent,
        )

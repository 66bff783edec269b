# Every public name. `__init__.py` reads these lines, to load each module on first use.
from nooa_nb.agents.agent import Agent as Agent
from nooa_nb.agents.context import Context as Context
from nooa_nb.agents.methods import print_prompt as print_prompt
from nooa_nb.agents.methods import strategy as strategy
from nooa_nb.agents.plain_methods import no_trace as no_trace
from nooa_nb.agents.strategies import CodeActConfig as CodeActConfig
from nooa_nb.agents.strategies import CodeActStrategy as CodeActStrategy
from nooa_nb.agents.strategies import PredictConfig as PredictConfig
from nooa_nb.agents.strategies import PredictStrategy as PredictStrategy
from nooa_nb.core.errors import AuthenticationError as AuthenticationError
from nooa_nb.core.errors import ConfigError as ConfigError
from nooa_nb.core.errors import ContextOverflowError as ContextOverflowError
from nooa_nb.core.errors import GenerationError as GenerationError
from nooa_nb.core.errors import ModelError as ModelError
from nooa_nb.core.errors import NooaError as NooaError
from nooa_nb.core.errors import RestrictedCodeError as RestrictedCodeError
from nooa_nb.core.errors import StepLimitError as StepLimitError
from nooa_nb.core.errors import ValidationError as ValidationError
from nooa_nb.core.events import Task as Task
from nooa_nb.core.events import Usage as Usage
from nooa_nb.execution.api_docs import doc as doc
from nooa_nb.execution.approval import set_approval as set_approval
from nooa_nb.execution.helpers import pprint as pprint
from nooa_nb.execution.helpers import show as show
from nooa_nb.execution.hiding import hidden as hidden
from nooa_nb.execution.hiding import spec as spec
from nooa_nb.models.client import LLMClient as LLMClient
from nooa_nb.models.fake import FakeLLMClient as FakeLLMClient
from nooa_nb.models.names import get_llm_client as get_llm_client
from nooa_nb.models.names import set_default_model as set_default_model

__version__: str

def load_ipython_extension(shell: object) -> None: ...

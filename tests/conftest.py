import asyncio
import os
from importlib.metadata import version
from pathlib import Path

import pytest
from hypothesis import settings
from support.endpoint import Endpoint
from support.kernel import Kernel

import nooa_nb

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=150
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _no_settings_of_the_developer(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("LLM_", "NOOA_NB_")) or name.endswith("_API_KEY"):
                patch.delenv(name)
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        patch.setenv("JUPYTER_PLATFORM_DIRS", "1")
        patch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # whoever imports it first
        yield


@pytest.fixture(scope="session", autouse=True)
def _loops_of_old_jupyter_client():
    """It makes loops current and never closes them. Collected, they would fail some later test."""
    if not version("jupyter_client").startswith("7."):
        yield
        return
    policy, loops = asyncio.events.BaseDefaultEventLoopPolicy, set()
    make_current = policy.set_event_loop

    def remember(self, loop):
        loops.add(loop)
        make_current(self, loop)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(policy, "set_event_loop", remember)
        yield
    for loop in loops - {None}:
        if not loop.is_running():
            loop.close()


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / ".config"))
    yield
    nooa_nb.set_default_model(None)
    nooa_nb.set_approval(None)


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parent.parent


@pytest.fixture(scope="session")
def _shared_endpoint():
    endpoint = Endpoint()
    yield endpoint
    endpoint.close()


@pytest.fixture
def endpoint(_shared_endpoint):
    _shared_endpoint.reset()
    return _shared_endpoint


@pytest.fixture(params=["direct", "litellm"])
def route(request):
    return request.param


@pytest.fixture(scope="session")
def _shared_kernel(_shared_endpoint, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    kernel = Kernel(folder, LLM_MODEL="scripted", LLM_BASE_URL=_shared_endpoint.url)
    yield kernel
    kernel.close()


@pytest.fixture
def kernel(_shared_kernel, endpoint, tmp_path):
    """A kernel with the magics loaded, an empty namespace, and `endpoint` as its default model."""
    _shared_kernel.run(
        f"%reset -f\n%cd -q {tmp_path}\n%load_ext nooa_nb\n"
        "__import__('nooa_nb').set_default_model(None)\n%agent approve ask\n"
        "__import__('nooa_nb.notebook.session', fromlist=['_']).session_of.cache_clear()"
    )
    return _shared_kernel


@pytest.fixture
def routed_kernel(kernel, endpoint, route):
    """`kernel`, once for each route to the endpoint."""
    client = f"__import__('nooa_nb').get_llm_client('scripted', api_base={endpoint.url!r}, route={route!r})"
    kernel.run(f"__import__('nooa_nb').set_default_model({client})")
    return kernel

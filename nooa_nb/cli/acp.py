"""`nooa-nb acp`: the coding agent for an editor, over the Agent Client Protocol on stdio."""

import argparse
import asyncio
import os
from importlib.util import find_spec

from nooa_nb.core.errors import ConfigError

_EXAMPLE = """An editor starts this command. In Zed's settings.json:
  "agent_servers": {
    "nooa-nb": {"type": "custom", "command": "nooa-nb", "args": ["acp", "--model", "gpt-5-mini"]}
  }"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help="a model's name or alias (default: $LLM_MODEL)")
    parser.epilog = _EXAMPLE


def main(arguments: argparse.Namespace) -> int:
    if not (name := arguments.model or os.environ.get("LLM_MODEL", "").strip()):
        raise ConfigError("Name the model that may read your code, with --model or LLM_MODEL.")
    if not find_spec("acp"):
        raise ConfigError("This needs the ACP SDK. Install it with `pip install 'nooa_nb[acp]'`.")
    from nooa_nb.cli.acp_server import serve
    from nooa_nb.models.names import as_model

    asyncio.run(serve(as_model(name)))
    return 0

"""`nooa-nb`. A command is a module here with `configure(parser)` and `main(arguments) -> int`."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from nooa_nb import __version__
from nooa_nb.core.errors import ConfigError, NooaError
from nooa_nb.core.secrets import learn_environment_secrets, mask

FAILED, MISUSED, INTERRUPTED = 1, 2, 130

# Only the module of the command that was asked for is imported.
_COMMANDS = {
    "run": ("run", "run an agent, a method or a notebook"),
    "connect": ("connect", "check a model and save it under an alias"),
    "config": ("config", "show the settings in force"),
    "view": ("view", "browse traces as a page"),
    "eval": ("evaluate", "score agents on a test suite"),
    "acp": ("acp", "serve a coding agent to an editor"),
}
_EXAMPLES = """examples:
  nooa-nb run helper.yaml "Sum up notes.txt"
  nooa-nb run support:Support.triage "The printer is on fire" --json
  nooa-nb run report.ipynb --output done.ipynb
  nooa-nb connect gpt-5-mini --as fast
  nooa-nb config show

`nooa-nb COMMAND --help` tells more.
exit codes: 0 done, 1 the work failed, 2 wrong usage or settings, 130 interrupted"""


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    learn_environment_secrets()
    try:
        arguments = _parser(words[0] if words else "").parse_args(words or ["--help"])
        return int(arguments._main(arguments))
    except (NooaError, KeyboardInterrupt) as error:
        return report(error)


def report(error: BaseException) -> int:
    """Say what went wrong, and return the exit code for it."""
    print(f"nooa-nb: {explain(error)}", file=sys.stderr)
    if isinstance(error, KeyboardInterrupt):
        return INTERRUPTED
    return MISUSED if isinstance(error, ConfigError) else FAILED


def explain(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    return mask(str(error) if isinstance(error, NooaError) else f"{type(error).__name__}: {error}")


def _parser(chosen: str) -> argparse.ArgumentParser:
    as_written = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        "nooa-nb",
        description="Agents from your notebooks, on the command line.",
        epilog=_EXAMPLES,
        formatter_class=as_written,
    )
    parser.add_argument("--version", action="version", version=f"nooa-nb {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (module_name, about) in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=about,
            description=f"{about[0].upper()}{about[1:]}.",
            formatter_class=as_written,
        )
        if name == chosen:
            module = import_module(f"nooa_nb.cli.{module_name}")
            module.configure(command)
            command.set_defaults(_main=module.main)
    return parser

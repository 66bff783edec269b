"""`nooa-nb config show`: the settings in force, and where each comes from. Never a key."""

import argparse
import json
import os

from nooa_nb import __version__
from nooa_nb.core.events import Json
from nooa_nb.core.files import cache_folder, config_folder
from nooa_nb.core.secrets import MASK, is_secret, learn_secrets, mask_data
from nooa_nb.execution.approval import approval_policy
from nooa_nb.models.aliases import alias_files, aliases
from nooa_nb.models.names import default_model


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["show"])
    parser.add_argument("--json", action="store_true", help="print JSON in place of YAML")
    parser.epilog = "example:\n  nooa-nb config show --json"


def main(arguments: argparse.Namespace) -> int:
    import yaml

    learn_secrets(aliases(), depth=4)
    settings = mask_data(_settings())
    if arguments.json:
        print(json.dumps(settings, indent=2, default=str))
    else:
        print(yaml.safe_dump(settings, sort_keys=False, allow_unicode=True), end="")
    return 0


def _settings() -> Json:
    source = "the alias `default`" if "default" in aliases() else "nothing is set"
    return {
        "version": __version__,
        "default_model": {
            "name": default_model().model,
            "because": "LLM_MODEL" if os.environ.get("LLM_MODEL", "").strip() else source,
        },
        "aliases": aliases(),
        "alias_files": {str(f): "read" if f.is_file() else "absent" for f in alias_files()},
        "approval": str(approval_policy()),
        "environment": {
            name: MASK if is_secret(name, value) else value
            for name, value in sorted(os.environ.items())
            if name.startswith(("LLM_", "NOOA_NB_"))
        },
        "folders": {"config": str(config_folder()), "cache": str(cache_folder())},
    }

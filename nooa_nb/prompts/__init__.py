"""Every prompt, as a file in this folder."""

from functools import cache
from pathlib import Path
from string import Template
from typing import Any


@cache
def _template(name: str) -> Template:
    return Template((Path(__file__).parent / f"{name}.md").read_text("utf-8").strip())


def prompt(name: str, /, **values: object) -> str:
    """Fill `<name>.md`. A missing `$value` is an error."""
    return _template(name).substitute(values)


@cache
def prompt_data(name: str) -> Any:
    """The content of `<name>.yaml`."""
    import yaml

    return yaml.safe_load((Path(__file__).parent / f"{name}.yaml").read_bytes())

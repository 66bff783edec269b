"""Sets the repository's address everywhere: `python scripts/set_repository.py URL`.

The present address is `project.urls.Repository` in pyproject.toml.
"""

import argparse
import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
FILES = ("pyproject.toml", "*.md", "docs/**/*.md", "notebooks/*.md", "notebooks/*.ipynb")
ADDRESS = re.compile(
    r"(?:https://github\.com/|git@github\.com:)([a-z\d-]+/[\w.-]+?)(?:\.git)?/?", re.I | re.A
)
# How GitHub, its raw files, Colab and Binder each lead up to OWNER/NAME.
HOSTS = r"(github\.com/|githubusercontent\.com/|google\.com/github/|mybinder\.org/v2/gh/)"


def owner_and_name(address: str) -> str:
    if not (found := ADDRESS.fullmatch(address.strip())):
        raise argparse.ArgumentTypeError(f"{address!r} is not like https://github.com/you/name")
    return found[1]


def main(new: str) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    old = owner_and_name(project["urls"]["Repository"])
    mention = re.compile(rf"{HOSTS}{re.escape(old)}(?![\w-]|\.(?!git\b)\w)".encode())
    for path in (path for pattern in FILES for path in sorted(ROOT.glob(pattern))):
        before = path.read_bytes()
        if (after := mention.sub(rb"\g<1>" + new.encode(), before)) != before:
            path.write_bytes(after)
            print(path.relative_to(ROOT))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", type=owner_and_name)
    main(parser.parse_args().url)

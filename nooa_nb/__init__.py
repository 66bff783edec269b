"""Agents that work inside your Jupyter kernel. Each name loads its module on first use."""

import os
import sys
from importlib import import_module

__version__ = "0.1.0"

# The stub is the one list of public names, for type checkers and for this.
with open(os.path.join(os.path.dirname(__file__), "__init__.pyi"), encoding="utf-8") as _stub:
    _HOMES = {
        line.split()[-1]: line.split()[1] for line in _stub if line.startswith("from nooa_nb")
    }

__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'nooa_nb' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    if "ipykernel" in sys.modules and _HOMES[name].startswith("nooa_nb.agents"):
        import_module("nooa_nb.notebook.method_calls").show_in_cells()
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def load_ipython_extension(shell: object) -> None:
    import_module("nooa_nb.notebook.magics").register(shell)

"""Finding a model's key. A provider's own key goes only to that provider."""

import os
import re
import sys
from pathlib import Path

from nooa_nb.core.errors import AuthenticationError, ConfigError
from nooa_nb.core.files import config_folder
from nooa_nb.core.saving import replace_file
from nooa_nb.core.secrets import is_secret, remember_secret
from nooa_nb.models.providers import provider_at
from nooa_nb.models.settings import ModelSettings


def key_for(settings: ModelSettings) -> str | None:
    if settings.api_key:
        return settings.api_key.strip()
    provider = provider_at(settings.api_base)
    variable = settings.api_key_env or (provider and provider.key_variable)
    return require_key(variable, settings.model) if variable else None


def require_key(variable: str, model: str) -> str:
    if key := find_key(variable):
        return key
    raise AuthenticationError(
        f"{model} needs a key. Set the environment variable {variable} (in Colab, add a secret of "
        "that name and allow this notebook to read it), or run `%agent connect`."
    )


def find_key(variable: str) -> str:
    """From the environment, else the key file, else Colab's secrets. Empty if there is none."""
    key = (os.environ.get(variable) or _stored(variable) or _colab_secret(variable)).strip()
    remember_secret(key)
    return key


def key_file(variable: str) -> Path:
    is_a_key = is_secret("key", variable) and not variable.isupper()
    if is_a_key or not re.fullmatch(r"[A-Za-z_][\w-]*", variable):
        # Not quoted: a key is sometimes pasted here in place of its name.
        raise ConfigError("api_key_env must be a variable's name, such as MY_API_KEY.")
    return config_folder() / "keys" / variable


def store_key(variable: str, key: str) -> Path:
    path = key_file(variable)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    replace_file(path, f"{key}\n".encode(), mode=0o600)
    return path


def in_colab() -> bool:
    return "google.colab" in sys.modules


def _stored(variable: str) -> str:
    if not (path := key_file(variable)).is_file():
        return ""
    if os.name == "posix" and path.stat().st_mode & 0o077:
        raise AuthenticationError(f"Other users can read {path}. Run `chmod 600` on it.")
    return path.read_text("utf-8-sig")


def _colab_secret(variable: str) -> str:
    if not in_colab():
        return ""
    from google.colab import userdata

    try:
        return str(userdata.get(variable))
    except Exception:  # missing, denied and timed out each have a class of their own
        return ""

"""Finding a model's key. A provider's own key goes only to that provider."""

import os
import sys
from urllib.parse import urlsplit

from nooa_nb.core.errors import AuthenticationError
from nooa_nb.core.secrets import remember_secret
from nooa_nb.models.settings import ModelSettings

_PROVIDER_HOSTS = {
    "api.openai.com": "OPENAI_API_KEY",
    "api.anthropic.com": "ANTHROPIC_API_KEY",
    "generativelanguage.googleapis.com": "GEMINI_API_KEY",
    "openrouter.ai": "OPENROUTER_API_KEY",
    "integrate.api.nvidia.com": "NVIDIA_NIM_API_KEY",
    "api.groq.com": "GROQ_API_KEY",
    "api.mistral.ai": "MISTRAL_API_KEY",
    "api.deepseek.com": "DEEPSEEK_API_KEY",
}


def key_for(settings: ModelSettings) -> str | None:
    if settings.api_key:
        return settings.api_key.strip()
    address = urlsplit(settings.api_base or "")
    own_variable = (
        _PROVIDER_HOSTS.get(address.hostname or "") if address.scheme == "https" else None
    )
    variable = settings.api_key_env or own_variable
    return require_key(variable, settings.model) if variable else None


def require_key(variable: str, model: str) -> str:
    key = (os.environ.get(variable) or _colab_secret(variable) or "").strip()
    if not key:
        raise AuthenticationError(
            f"{model} needs a key. Set the environment variable {variable} "
            "(in Colab, add a secret of that name and allow this notebook to read it)."
        )
    remember_secret(key)
    return key


def _colab_secret(variable: str) -> str | None:
    if "google.colab" not in sys.modules:
        return None
    from google.colab import userdata

    try:
        return str(userdata.get(variable))
    except Exception:  # missing, denied and timed out each have a class of their own
        return None

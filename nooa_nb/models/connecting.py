"""Guided set-up of an alias, behind both `%agent connect` and `nooa-nb connect`."""

import argparse
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from nooa_nb.core.blocking import run_blocking
from nooa_nb.core.errors import ConfigError, ModelError
from nooa_nb.core.events import Json
from nooa_nb.core.files import config_folder
from nooa_nb.core.secrets import mask, remember_secret
from nooa_nb.core.user import ask, ipython
from nooa_nb.models.alias_saving import as_yaml, save_alias
from nooa_nb.models.aliases import FILE_NAME, aliases, read_aliases
from nooa_nb.models.catalog import catalog_entry
from nooa_nb.models.checks import Checks
from nooa_nb.models.keys import find_key, in_colab, key_file, store_key
from nooa_nb.models.media_inputs import media_inputs
from nooa_nb.models.names import client_for, is_local
from nooa_nb.models.providers import PROVIDERS, provider_at
from nooa_nb.models.settings import MEDIA_KINDS, ModelSettings

_KEYLESS = ("local", "colab")


@dataclass(frozen=True, repr=False)
class _Key:
    """`typed` is set when the user has just entered it, and `place` is where it will be kept."""

    variable: str | None = None
    typed: str | None = None
    place: str = ""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "model", nargs="?", metavar="MODEL", help="a name such as gpt-5-mini, or the endpoint's own"
    )
    add("--as", dest="alias", metavar="ALIAS", help="the name to save it under (default: default)")
    add("--endpoint", metavar="URL", help="your own server's address, usually ending in /v1")
    add("--api-style", choices=("chat", "responses", "anthropic"), default="chat")
    add("--api-key-env", metavar="NAME", help="the variable that holds the key")
    add("--context-window", metavar="N", help="the most tokens that it reads")
    add("--max-tokens", metavar="N", help="the most tokens in one reply")
    add("--media", metavar="KINDS", help=f"none, or some of {','.join(MEDIA_KINDS)}")
    add("--project", action="store_true", help=f"save to ./{FILE_NAME}, not to your own settings")
    add("--no-probe", action="store_true", help="send no request")
    add("--yes", action="store_true", help="ask nothing: run the checks, and save if they pass")


def connect(options: argparse.Namespace) -> str | None:
    """The alias, if it was saved."""
    return _Dialogue(options).run()


class _Dialogue:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options

    def run(self) -> str | None:
        options = self._options
        path = Path(FILE_NAME).absolute() if options.project else config_folder() / FILE_NAME
        aliases()  # a damaged file is reported before anything is typed or paid for
        entry = self._model()
        key = self._key(entry)
        entry |= self._limits(_settings(entry))
        if key.variable:
            entry["api_key_env"] = key.variable
        alias = options.alias or self._ask("Save it under which alias?", "default")
        if not options.no_probe:
            self._check(replace(_settings(entry), api_key=key.typed), entry)
        _say(as_yaml({alias: entry}).rstrip())
        replacing = path.exists() and alias in read_aliases(path)
        if not self._agrees(
            f"{'Replace the alias ' + alias + ' in' if replacing else 'Save this to'} {path}?"
        ):
            _say("Nothing was saved.")
            return None
        save_alias(path, alias, entry)
        _keep(key)
        _say(f"Saved {alias} to {path}.")
        if aliases().get(alias) != entry:
            _say(f"A later {FILE_NAME} also has {alias}, and wins. See `nooa-nb config show`.")
        if alias == "default" and os.environ.get("LLM_MODEL"):
            _say("LLM_MODEL is set, so it stays the default model.")
        return str(alias)

    def _ask(self, question: str, default: str = "", hidden: bool = False) -> str:
        if self._options.yes:
            return default
        return ask(f"{question} [{default}] " if default else f"{question} ", hidden) or default

    def _agrees(self, question: str) -> bool:
        if self._options.yes:
            return True
        if (answer := ask(f"{question} [y/N] ")) is None:
            raise ConfigError(f"Nobody is there to answer: {question} Add --yes to agree.")
        return answer.lower() in ("y", "yes")

    def _model(self) -> Json:
        model, endpoint, style = (
            self._options.model,
            self._options.endpoint,
            self._options.api_style,
        )
        provider = ""
        if not model and not endpoint:
            names = ", ".join([*(known.name for known in PROVIDERS), *_KEYLESS])
            provider = self._ask(f"Which provider ({names}), or which address?")
            if "://" in provider:
                provider, endpoint = "", provider
            elif provider.lower() in _KEYLESS:
                provider, model = "", provider.lower()
            elif provider and not re.fullmatch(r"\w+", provider):
                raise ConfigError("Give a provider's name, or an address that starts with http.")
        if endpoint and ("@" in urlsplit(endpoint).netloc or urlsplit(endpoint).query):
            raise ConfigError(
                "Give the address without a user, password or query: it is saved in a file."
            )
        if not (model := model or self._ask("Which model?")):
            raise ConfigError("Name the model, as in `connect gpt-5-mini --as fast`.")
        if provider:
            model = f"{provider.lower()}/{model.removeprefix(provider.lower() + '/')}"
        entry: Json = {"model_name": model, **({"api_base": endpoint} if endpoint else {})}
        if style == "responses":
            entry["client_type"] = "responses"
        elif style == "anthropic":
            entry["model_name"] = f"anthropic/{model.removeprefix('anthropic/')}"
            if endpoint:
                entry["api_base"] = endpoint.rstrip("/").removesuffix("/v1")
        _settings(entry)
        return entry

    def _key(self, entry: Json) -> _Key:
        usual, is_needed = _usual_variable(entry)
        if not (variable := self._options.api_key_env or usual):
            return _Key()
        stored = key_file(variable)
        if find_key(variable):
            in_file = stored.is_file() and not os.environ.get(variable)
            place = f"{stored} (delete it to enter another)" if in_file else variable
            _say(f"Using the key in {place}.")
            return _Key(variable)
        is_needed |= bool(self._options.api_key_env)
        optional = "" if is_needed else ", or press Enter if it needs none"
        if not (typed := self._ask(f"Paste the key{optional} (it stays hidden):", hidden=True)):
            if is_needed and not self._options.no_probe:
                raise ConfigError(f"There is no key. Set {variable}, or paste the key when asked.")
            return _Key(variable if is_needed else None)
        remember_secret(typed)
        places = {"f": "a [f]ile that only you can read", "e": "the [e]nvironment"}
        places |= {"c": "[c]olab's secrets"} if in_colab() else {}
        question = f"Keep it in {' or '.join(places.values())}?"
        while (place := self._ask(question, "c" if in_colab() else "f")[:1].lower()) not in places:
            _say(f"Answer with one of: {', '.join(places)}.")
        return _Key(variable, typed, place)

    def _limits(self, settings: ModelSettings) -> Json:
        """Only what the user states is saved, so the rest follows litellm's table."""
        options, limits = self._options, {}
        window = client_for(settings).context_window
        for name, question in (
            ("context_window", f"Context window, in tokens? (Enter for {window:,})"),
            ("max_tokens", "Most tokens in one reply? (Enter for the model's own limit)"),
        ):
            given = getattr(options, name)
            while (text := given or self._ask(question)) and not (number := _tokens(text)):
                if given:
                    raise ConfigError(f"{name} is {given!r}. Give a number, such as 8192 or 128k.")
                _say("Give a number, such as 8192 or 128k.")
            if text:
                limits[name] = number
        usual = ", ".join(media_inputs(settings)) or "none"
        question = f"Which of {', '.join(MEDIA_KINDS)} does it take? (Enter for {usual})"
        while text := options.media or self._ask(question):
            kinds = [kind for kind in text.lower().replace(",", " ").split() if kind != "none"]
            if set(kinds) <= set(MEDIA_KINDS):
                return {**limits, "media_inputs": kinds}
            problem = f"{text!r} is not none, or some of {', '.join(MEDIA_KINDS)}."
            if options.media:
                raise ConfigError(problem)
            _say(problem)
        return limits

    def _check(self, settings: ModelSettings, entry: Json) -> None:
        client = client_for(replace(settings, max_retries=1))
        checks = Checks(client, entry.get("media_inputs", []))
        question = (
            f"Check it with about {len(checks.all) + 1} requests and 10,000 tokens? "
            "Your provider may charge for them."
        )
        if not _is_keyless(settings.model) and not self._agrees(question):
            _say("It was not checked.")
            return
        try:
            for name in checks.all:
                finding, is_required = run_blocking(checks.run(name)), name in checks.REQUIRED
                mark = "ok" if finding.passed else "FAILED" if is_required else "note"
                _say(f"{mark:6} {name}: {finding.text}")
                if is_required and not finding.passed:
                    raise ModelError(
                        f"The {name} check failed, so nothing was saved: {finding.text}"
                    )
        finally:
            run_blocking(client.aclose())
        usage = checks.usage
        price = "at an unknown price" if usage.cost is None else f"for ${usage.cost:.4f}"
        _say(f"The checks used {usage.input_tokens + usage.output_tokens:,} tokens, {price}.")


def _say(text: str) -> None:
    print(mask(text), flush=True)


def _settings(entry: Json) -> ModelSettings:
    keywords = dict(entry)
    return ModelSettings.from_keywords(keywords.pop("model_name"), keywords)


def _is_keyless(model: str) -> bool:
    return is_local(model) or model.partition("/")[0] == "colab"


def _usual_variable(entry: Json) -> tuple[str | None, bool]:
    """Where the key would be, and whether one is surely needed."""
    model, base = entry["model_name"], entry.get("api_base")
    if known := provider_at(base):
        return known.key_variable, True
    if base:  # named after the address, so that no other server's key is ever sent to it
        host = re.sub(r"[^A-Z0-9]", "_", urlsplit(base).netloc.upper())
        return f"NOOA_NB_{host}_API_KEY", False
    name = model.partition("/")[0] if "/" in model else catalog_entry(model).get("litellm_provider")
    # litellm finds the credentials of other providers by itself.
    return next(((p.key_variable, True) for p in PROVIDERS if p.name == name), (None, False))


def _tokens(text: str) -> int:
    found = re.fullmatch(r"(\d{1,3}(?:[,_ ]\d{3})+|\d+) ?([km]?)", text.strip().lower())
    return (
        int(re.sub(r"\D", "", found[1])) * {"": 1, "k": 1000, "m": 10**6}[found[2]] if found else 0
    )


def _keep(key: _Key) -> None:
    if not (key.variable and key.typed):
        return
    if key.place == "f":
        _say(f"The key is in {store_key(key.variable, key.typed)}.")
        return
    os.environ[key.variable] = key.typed
    if key.place == "c":
        _say(f"The key lasts until the runtime ends. Add it to Colab's secrets as {key.variable}.")
    elif ipython():
        _say(
            f"The key lasts until the kernel ends. To keep it, set {key.variable} before Jupyter starts."
        )
    else:
        _say(f"The key was not stored. Set {key.variable} in your shell.")

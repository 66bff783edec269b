"""The error tree. Each message names the cause and the next step."""


class NooaError(Exception):
    """Base of every error that the toolkit raises."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of a traceback through the toolkit's own frames.
        return [f"\x1b[31m{type(self).__name__}\x1b[0m: {self}"]


class ConfigError(NooaError):
    """A setting, file or definition is wrong."""


class FatalError(NooaError):
    """No further request can succeed, so it ends the whole run, also from inside a tool."""


class GenerationError(NooaError):
    """The model gave no usable result within its retries or steps."""


class StepLimitError(GenerationError):
    """Every allowed step was used."""


class ValidationError(NooaError):
    """A value does not fit the declared type."""


class RestrictedCodeError(NooaError):
    """Generated code tried something that it may not do."""


class ModelError(GenerationError):
    """A model could not be reached, or refused the request."""

    def __init__(
        self, message: str, status: int | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class TransientModelError(ModelError):
    """A rate limit, server fault or lost connection: another try may succeed."""


class AuthenticationError(ModelError):
    """The key is missing or wrong."""


class ContextOverflowError(ModelError):
    """The request is longer than the model's window."""

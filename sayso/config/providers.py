"""The model providers that Sayso can call. Reading this table imports none of their libraries."""

from dataclasses import dataclass
from importlib.util import find_spec

_EXTRA_MODULES = {"bedrock": "boto3", "google": "google.genai"}


@dataclass(frozen=True)
class Provider:
    key_variable: str
    url_variable: str
    seller: str | None = None
    """Its id in genai-prices. None if a model's name says nothing of its price."""
    asks_for_cache: bool = False
    """Whether it caches a prompt only when asked to."""
    extra: str | None = None
    """The optional dependency that holds its SDK."""
    cloud_keys: tuple[str, ...] = ()
    """The keys of a model that say where in its cloud it runs. Such a provider can do without an API key."""

    @property
    def install_command(self) -> str | None:
        """The command that installs its SDK, or None if that is installed."""
        if self.extra is None or _is_installed(_EXTRA_MODULES[self.extra]):
            return None
        return f"pip install '.[{self.extra}]'"


_OPENAI = Provider("OPENAI_API_KEY", "OPENAI_BASE_URL", "openai")
PROVIDERS = {
    "anthropic": Provider("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "anthropic", asks_for_cache=True),
    "openai": _OPENAI,
    "openai-chat": _OPENAI,
    "openai-responses": _OPENAI,
    "ollama": Provider("OLLAMA_API_KEY", "OLLAMA_BASE_URL"),
    "azure": Provider("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT"),
    "bedrock": Provider(
        "AWS_BEARER_TOKEN_BEDROCK",
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        "aws",
        asks_for_cache=True,
        extra="bedrock",
        cloud_keys=("region",),
    ),
    "google": Provider("GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL", "google", extra="google"),
    # Not GOOGLE_API_KEY: a key for the Gemini API would be used in place of the project's credentials.
    "google-cloud": Provider(
        "GOOGLE_CLOUD_API_KEY",
        "GOOGLE_VERTEX_BASE_URL",
        "google",
        extra="google",
        cloud_keys=("project", "region"),
    ),
    "openrouter": Provider("OPENROUTER_API_KEY", "OPENROUTER_BASE_URL", "openrouter", asks_for_cache=True),
}


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # its parent package is missing too
        return False

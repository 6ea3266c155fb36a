"""The environment variables and the headers that hold providers' keys and named secrets."""

from collections.abc import Iterator, Mapping

from berry_tui.base.config import Config
from berry_tui.base.masking import remember_key
from berry_tui.base.placeholders import filled, placeholders
from berry_tui.base.secrets import remember_secret, secret_parts

USUAL_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "openai": ("OPENAI_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY",),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "deepseek": ("DEEPSEEK_API_KEY",),
    "typesafe": ("TYPESAFE_API_KEY",),
}
ANTHROPIC_HEADERS = "ANTHROPIC_CUSTOM_HEADERS"
"""It holds a header on each line, and any of them may be a key."""


def secret_names(config: Config) -> frozenset[str]:
    usual = {name for names in USUAL_VARIABLES.values() for name in names}
    configured = {provider.api_key_env for provider in config.providers.values() if provider.api_key_env}
    secret_headers = (text for name, text in _headers(config) if secret_parts(name, text))
    in_headers = {one.name for text in secret_headers for one in placeholders(text)}
    named = {secret.env for secret in config.secrets.values() if secret.env}
    return frozenset({*usual, *configured, *named, *in_headers, ANTHROPIC_HEADERS, config.search.api_key_env})


def remember_keys(config: Config, environment: Mapping[str, str]) -> None:
    """From now on, mask the keys and other secrets of an environment in all that this process stores."""
    for name in secret_names(config):
        remember_key(environment.get(name, ""))
    for name, value in environment.items():
        remember_secret(name, value)
    for name, value in header_lines(environment.get(ANTHROPIC_HEADERS, "")).items():
        remember_header(name, value)
    for name, text in _headers(config):
        if all(environment.get(one.name) for one in placeholders(text)):
            remember_header(name, header_value(text, environment))


def remember_header(name: str, value: str) -> None:
    """Mask a header's value if it is secret, and also the part after a scheme such as `Bearer`."""
    if remember_secret(name, value):
        remember_key(value.rpartition(" ")[2])


def header_value(text: str, environment: Mapping[str, str]) -> str:
    """`text` filled in, without the blanks that a variable may have around its value."""
    return filled(text, {one.name: environment.get(one.name, "").strip() for one in placeholders(text)}).strip()


def header_lines(text: str) -> dict[str, str]:
    parted = (line.partition(":") for line in text.splitlines())
    return {name.strip(): value.strip() for name, colon, value in parted if colon}


def _headers(config: Config) -> Iterator[tuple[str, str]]:
    return (header for provider in config.providers.values() for header in provider.headers.items())

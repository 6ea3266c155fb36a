"""The environment variables that hold keys."""

from collections.abc import Mapping

from berry_tui.base.config import Config
from berry_tui.base.masking import remember_key
from berry_tui.base.secrets import remember_secret

USUAL_VARIABLES = {
    "anthropic": ("ANTHROPIC_API_KEY",),
    "openai": ("OPENAI_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY",),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "deepseek": ("DEEPSEEK_API_KEY",),
    "typesafe": ("TYPESAFE_API_KEY",),
}


def secret_names(config: Config) -> frozenset[str]:
    usual = {name for names in USUAL_VARIABLES.values() for name in names}
    configured = {provider.api_key_env for provider in config.providers.values() if provider.api_key_env}
    return frozenset({*usual, *configured, config.search.api_key_env})


def remember_keys(config: Config, environment: Mapping[str, str]) -> None:
    """From now on, mask the keys and other secrets of an environment in all that this process stores."""
    for name in secret_names(config):
        remember_key(environment.get(name, ""))
    for name, value in environment.items():
        remember_secret(name, value)

"""The providers that need no table in the configuration."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from msgspec import Struct

from berry_tui.base.config import PROVIDER_URL, ModelSettings
from berry_tui.base.failure import Failure
from berry_tui.base.key_variables import ANTHROPIC_HEADERS, USUAL_VARIABLES
from berry_tui.models.apis.dialects import (
    ANTHROPIC,
    DEEPSEEK,
    GEMINI,
    GENERIC,
    LLAMA_CPP,
    LM_STUDIO,
    OLLAMA,
    OPENAI,
    OPENROUTER,
    VLLM,
    Dialect,
)

BASIC_PARAMETERS = ("temperature", "max_output_tokens")
REASONING_PARAMETERS = (*BASIC_PARAMETERS, "effort")


class Preset(Struct, frozen=True):
    title: str
    base_url: str
    dialect: Dialect = GENERIC
    key_variables: tuple[str, ...] = ()
    url_variable: str = ""
    favourites: tuple[str, ...] = ()
    """Patterns for the model to take when none is named, in order of preference. The newest match is taken."""
    facts: ModelSettings = ModelSettings()
    api: str = "openai-chat"
    seller: str = ""
    """Its id in genai-prices."""
    token_variables: tuple[str, ...] = ()
    """Those of `key_variables` that hold a bearer token, whatever its API takes a key as."""
    headers: tuple[tuple[str, str], ...] = ()
    headers_variable: str = ""
    models: tuple[tuple[str, ModelSettings], ...] = ()
    """Built-in tables for some of its models."""


USUAL_GPT = (
    r"gpt-[5-9][\d.]*(-sol)?",
    r"gpt-[5-9][\d.]*-(terra|luna|mini)",
    r"gpt-4(\.1|o)",
    r"gpt-[5-9].*",
    "gpt-4.+mini",
)
"""Sol is OpenAI's model for everyday work. Astra and Pro cost several times as much."""

_SEES = ("text", "image")
_ON_OPENAIS_ROUTE = ModelSettings(route=("openai",), tool_choice=("auto", "none", "required", "allowed_tools"))

HOSTED = {
    "anthropic": Preset(
        "Anthropic",
        "https://api.anthropic.com/v1",
        ANTHROPIC,
        USUAL_VARIABLES["anthropic"],
        "ANTHROPIC_BASE_URL",
        (r"claude-sonnet-[\d-]+",),
        ModelSettings(context=200_000, input_modalities=_SEES, supported_parameters=("max_output_tokens",)),
        api="anthropic",
        seller="anthropic",
        token_variables=("ANTHROPIC_AUTH_TOKEN",),
        headers_variable=ANTHROPIC_HEADERS,
    ),
    "openai": Preset(
        "OpenAI",
        "https://api.openai.com/v1",
        OPENAI,
        USUAL_VARIABLES["openai"],
        "OPENAI_BASE_URL",
        USUAL_GPT,
        ModelSettings(input_modalities=_SEES, tool_choice=("auto", "none", "required", "allowed_tools")),
        api="openai-responses",
        seller="openai",
        headers=(("openai-organization", "${OPENAI_ORG_ID:-}"), ("openai-project", "${OPENAI_PROJECT_ID:-}")),
    ),
    "openrouter": Preset(
        "OpenRouter",
        "https://openrouter.ai/api/v1",
        OPENROUTER,
        USUAL_VARIABLES["openrouter"],
        favourites=(r"anthropic/claude-sonnet-[\d.]+",),
        models=(("openai/gpt-6-luna", _ON_OPENAIS_ROUTE),),
    ),
    "gemini": Preset(
        "Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        GEMINI,
        USUAL_VARIABLES["gemini"],
        favourites=(r"gemini-[\d.]+-flash",),
        facts=ModelSettings(
            context=1 << 20,
            thinking="always",
            efforts=("low", "medium", "high"),
            input_modalities=_SEES,
            supported_parameters=REASONING_PARAMETERS,
        ),
        seller="google",
    ),
    "deepseek": Preset(
        "DeepSeek",
        "https://api.deepseek.com/v1",
        DEEPSEEK,
        USUAL_VARIABLES["deepseek"],
        favourites=(r"deepseek-.*",),
        facts=ModelSettings(
            thinking="switchable", efforts=("low", "high", "max"), supported_parameters=REASONING_PARAMETERS
        ),
        seller="deepseek",
    ),
    "typesafe": Preset(
        "TypeSafe", "https://api.typesafe.ai/v1", key_variables=USUAL_VARIABLES["typesafe"], api="system-one"
    ),
}

LOCAL = {
    "ollama": Preset("Ollama", "http://127.0.0.1:11434/v1", OLLAMA),
    "lmstudio": Preset("LM Studio", "http://127.0.0.1:1234/v1", LM_STUDIO),
    "llamacpp": Preset("llama.cpp", "http://127.0.0.1:8080/v1", LLAMA_CPP),
    "vllm": Preset("vLLM", "http://127.0.0.1:8000/v1", VLLM),
}


def address_in(text: str, variable: str) -> str:
    """The base URL that a variable's value stands for."""
    url = text.strip().rstrip("/")
    url = url if "://" in url else f"http://{url}"
    with suppress(ValueError):
        if re.fullmatch(PROVIDER_URL, url) and urlsplit(url).port != 0:
            return url if urlsplit(url).path else urlsplit(url)._replace(path="/v1").geturl()
    raise Failure(
        "config", f"{variable} must hold an address like http://127.0.0.1:8080/v1, with no password or key in it."
    )

"""The providers that need no table in the configuration."""

from contextlib import suppress
from urllib.parse import urlsplit

from msgspec import Struct

from berry_tui.base.config import BASE_URL, ModelSettings
from berry_tui.base.failure import Failure
from berry_tui.base.key_variables import USUAL_VARIABLES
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

BY_OWNER = {"library": OLLAMA, "organization_owner": LM_STUDIO, "llamacpp": LLAMA_CPP, "vllm": VLLM}
"""A server tells what it is by the `owned_by` of its models."""

BASIC_PARAMETERS = ("temperature", "max_output_tokens")
REASONING_PARAMETERS = (*BASIC_PARAMETERS, "effort")


class Preset(Struct, frozen=True):
    title: str
    base_url: str
    dialect: Dialect = GENERIC
    key_variables: tuple[str, ...] = ()
    url_variable: str = ""
    favourite: str = ""
    """A pattern for the family whose newest listed model is taken when only a key is given."""
    facts: ModelSettings = ModelSettings()
    api: str = "openai-chat"
    seller: str = ""
    """Its id in genai-prices."""


_SEES = ("text", "image")

HOSTED = {
    "anthropic": Preset(
        "Anthropic",
        "https://api.anthropic.com/v1",
        ANTHROPIC,
        USUAL_VARIABLES["anthropic"],
        "ANTHROPIC_BASE_URL",
        r"claude-sonnet-[\d-]+",
        ModelSettings(context=200_000, input_modalities=_SEES, supported_parameters=("max_output_tokens",)),
        api="anthropic",
        seller="anthropic",
    ),
    "openai": Preset(
        "OpenAI",
        "https://api.openai.com/v1",
        OPENAI,
        USUAL_VARIABLES["openai"],
        "OPENAI_BASE_URL",
        r"gpt-[\d.]+(-(?!pro|nano|mini|codex|turbo)[a-z]+)?",
        ModelSettings(input_modalities=_SEES, tool_choice=("auto", "none", "required", "allowed_tools")),
        api="openai-responses",
        seller="openai",
    ),
    "openrouter": Preset(
        "OpenRouter",
        "https://openrouter.ai/api/v1",
        OPENROUTER,
        USUAL_VARIABLES["openrouter"],
        favourite=r"anthropic/claude-sonnet-[\d.]+",
    ),
    "gemini": Preset(
        "Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        GEMINI,
        USUAL_VARIABLES["gemini"],
        favourite=r"gemini-[\d.]+-flash",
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
        favourite=r"deepseek-.*",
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
        if BASE_URL.fullmatch(url) and urlsplit(url).port != 0:
            return url if urlsplit(url).path else f"{url}/v1"
    raise Failure(
        "config", f"{variable} must hold an address like http://127.0.0.1:8080/v1, with no password or query in it."
    )

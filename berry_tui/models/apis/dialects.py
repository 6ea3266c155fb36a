"""How each kind of server, and each family of models, bends the wire format.

A request's special treatment is data in this file. The code that writes one reads these fields, and names no provider.
"""

import re
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from berry_tui.base.config import ModelSettings

# What a request can do without. A server's refusal of one also switches it off: see `exchange.py`.
SCHEMA, USAGE, SUMMARY, CACHE = "schema", "usage", "summary", "cache"
REPEATED_ROLES, USER_AFTER_TOOL = "repeated_roles", "user_after_tool"
OWN_IDS, LONG_IDS = "own_ids", "long_ids"
"""Call ids exactly as the model gave them, and any id that is not nine letters and digits."""


class Dialect(Struct, frozen=True, kw_only=True):
    """A kind of server. The defaults are those that an unknown server is most likely to accept."""

    name: str = ""
    address: str = ""
    """A pattern that the base URL of such a server holds."""
    owner: str = ""
    """The `owned_by` of the models that it lists."""
    key_header: str = ""
    """Where it takes a key, if not as a bearer token."""
    restarts: bool = False
    """A person may start it again with another model or context size."""
    answers_unlisted: bool = False
    """It answers under names that it does not list."""
    relays: bool = False
    """It may pass requests on to a model's maker, whose own rules then hold."""
    without: frozenset[str] = frozenset()
    limit_field: str = "max_tokens"
    schema_with_tools: bool = False
    """A schema on the wire still lets the model call tools."""
    grammar: bool = False
    """A schema becomes a grammar, which can hold bounds."""
    json_object: bool = False
    """It can be asked for JSON, but takes no schema."""
    thinking_switch: Literal["effort", "template", "field"] = "effort"
    think_tags: bool = True
    """Reasoning may turn up in the text, between tags."""
    reasoning_on_calls: bool = False
    """A message with calls needs `reasoning_content`, even if that is empty."""
    signed_calls: bool = False
    """A message's first call needs a thought signature, for which a placeholder will do."""
    cache_key: bool = False
    routes: bool = False
    """It takes OpenRouter's `provider` and `reasoning` objects, and one `cache_control` for a whole request."""
    progress: bool = False
    """It must be asked to report progress, or it sends only keep-alives however long it takes to read a prompt."""


_MISTRALS_RULES = frozenset({USER_AFTER_TOOL, LONG_IDS})

GENERIC = Dialect(relays=True)
OPENAI = Dialect(
    name="openai",
    address=r"//([\w-]+\.)?api\.openai\.com/",
    relays=True,
    limit_field="max_completion_tokens",
    schema_with_tools=True,
    think_tags=False,
    cache_key=True,
)
AZURE = Dialect(
    name="azure",
    address=r"\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)/|[?&]api-version=",
    key_header="api-key",
    answers_unlisted=True,
    relays=True,
)
ANTHROPIC = Dialect(name="anthropic", address=r"//api\.anthropic\.com/", schema_with_tools=True, think_tags=False)
GEMINI = Dialect(name="gemini", address=r"//generativelanguage\.googleapis\.com/", think_tags=False, signed_calls=True)
OPENROUTER = Dialect(name="openrouter", address=r"//openrouter\.ai/", routes=True)
DEEPSEEK = Dialect(
    name="deepseek",
    address=r"//api\.deepseek\.com/",
    json_object=True,
    thinking_switch="field",
    think_tags=False,
    reasoning_on_calls=True,
)
MISTRAL = Dialect(name="mistral", address=r"\.mistral\.ai/", owner="mistralai", without=_MISTRALS_RULES | {USAGE})
LITELLM = Dialect(name="litellm", relays=True)
OLLAMA = Dialect(name="ollama", owner="library", grammar=True)
LM_STUDIO = Dialect(name="lmstudio", owner="organization_owner", restarts=True, grammar=True)
LLAMA_CPP = Dialect(
    name="llamacpp",
    owner="llamacpp",
    restarts=True,
    answers_unlisted=True,
    grammar=True,
    thinking_switch="template",
    progress=True,
)
VLLM = Dialect(name="vllm", owner="vllm", restarts=True, grammar=True, thinking_switch="template")

DIALECTS = (OPENAI, AZURE, ANTHROPIC, GEMINI, OPENROUTER, DEEPSEEK, MISTRAL, OLLAMA, LM_STUDIO, LLAMA_CPP, VLLM)


class Family(Struct, frozen=True):
    """Models that need the same treatment on whichever server they are reached."""

    pattern: str = ""
    """It matches the start of a model's name, without any `maker/` before it."""
    facts: ModelSettings = ModelSettings()
    seller: str = ""
    """Whose published prices and context sizes hold behind a gateway that gives none."""
    without: frozenset[str] = frozenset()
    limit_field: str = ""
    needs_responses: bool = False
    """Chat Completions refuses it tools while it reasons."""
    instructions_first: bool = False
    """Responses would put its `instructions` after the conversation, where they are never cached."""
    cache_marks: bool = False
    """It caches only up to the places that a request marks with `cache_control`."""
    plain_inputs: bool = False
    """A tool's inputs can be named only with ASCII letters, digits, `_`, `.` and `-`."""
    thinking_levels: bool = False
    """Ollama takes an effort for it. Other models only have thinking switched on or off."""


def _gpt(pattern: str, efforts: str, *, needs_responses: bool = True, instructions_first: bool = False) -> Family:
    facts = ModelSettings(
        thinking="always",
        efforts=tuple(efforts.split()),
        input_modalities=("text", "image"),
        supported_parameters=("effort", "max_output_tokens"),
    )
    return Family(pattern, facts, "openai", frozenset(), "max_completion_tokens", needs_responses, instructions_first)


NO_FAMILY = Family()
FAMILIES = (
    Family(r"gpt-5-chat"),
    _gpt(r"gpt-5\.\d+-chat", "medium", needs_responses=False),
    _gpt(r"gpt-5-pro", "high"),
    _gpt(r"gpt-5\.[2-5]-pro", "medium high xhigh"),
    _gpt(r"gpt-5(\.1)?-codex", "low medium high"),
    _gpt(r"gpt-5(-|$)", "minimal low medium high", needs_responses=False),
    _gpt(r"gpt-5\.1(-|$)", "none low medium high", needs_responses=False),
    _gpt(r"gpt-5\.[23](?!-codex)", "none low medium high xhigh", needs_responses=False),
    _gpt(r"gpt-5\.[2-5]", "none low medium high xhigh"),
    _gpt(r"gpt-5\.6(?!-cyber)|gpt-6-(sol|luna)|gpt-6\.1-terra", "none low medium high xhigh max"),
    _gpt(r"gpt-(5\.\d|6(\.1)?(-|$))", "low medium high xhigh max"),
    _gpt(r"gpt-[6-9]", "low medium high xhigh max", instructions_first=True),
    _gpt(r"o[1-9](-|$)", "low medium high", needs_responses=False),
    Family(r"gpt-oss", thinking_levels=True),
    Family(r".*claude", cache_marks=True, plain_inputs=True),
    Family(r".*(mi[sx]|mini|magi|code|dev|pix)s?tral", without=_MISTRALS_RULES),
)
"""The first that matches holds."""


def family_of(model: str) -> Family:
    name = model.rpartition("/")[2].lower()
    return next((family for family in FAMILIES if re.match(family.pattern, name)), NO_FAMILY)


@lru_cache(maxsize=64)
def dialect_at(base_url: str) -> Dialect:
    """The kind of server that an address tells of."""
    address = base_url if "?" in base_url else f"{base_url}/"
    return next((one for one in DIALECTS if one.address and re.search(one.address, address)), GENERIC)

"""What servers tell of their models. Any of it may be missing, or in another shape than expected."""

import re
from contextlib import suppress
from typing import NamedTuple

from berry_tui.base.config import ModelSettings, Price
from berry_tui.base.failure import PASSING, Failure
from berry_tui.base.patterns import lazy_pattern
from berry_tui.base.values import Json, JsonObject
from berry_tui.models.apis.dialects import (
    DIALECTS,
    LITELLM,
    LLAMA_CPP,
    LM_STUDIO,
    MISTRAL,
    OLLAMA,
    OPENROUTER,
    Dialect,
    family_of,
)
from berry_tui.models.connection import EFFORTS, ModelFailure
from berry_tui.models.http.endpoint import Endpoint
from berry_tui.models.http.errors import ServerError
from berry_tui.models.providers.presets import BASIC_PARAMETERS, REASONING_PARAMETERS, USUAL_GPT

SECONDS = 5
_ALIASED = lazy_pattern(r"(-\d{8}|-\d{4}-\d\d-\d\d|:latest)$")
_NOT_FOR_CHAT = lazy_pattern(
    r"embed|rerank|whisper|tts|dall-e|moderation|realtime|transcribe|imagen|gpt-image|sora|veo-|^(babbage|davinci)-"
)
_OTHER_KINDS = ("embedding", "rerank", "moderation", "image", "image_generation", "audio", "transcribe", "video")
_BY_OWNER = {dialect.owner: dialect for dialect in DIALECTS if dialect.owner}
_LITELLMS_TIME = 1_677_610_602
"""LiteLLM says that every model was created at this moment, and by OpenAI."""
SMALL_PARAMETERS = 6e9
"""A model with fewer is small."""
_SIZE = lazy_pattern(r"(\d{1,6}(?:\.\d+)?) ?([MBT])", re.IGNORECASE)
OLLAMA_CONTEXT = 32_768
_OLLAMA_LEAST_VERSION = (0, 12, 6)
# A model's own maximum can be so large that little of its context is left for the prompt.
_LARGEST_USUAL_OUTPUT = 32_000


class Description(NamedTuple):
    """What a server says of one model."""

    facts: ModelSettings = ModelSettings()
    final: bool = True
    """False if it may say more soon: a model that is not loaded has no context size yet."""
    outage: ModelFailure | None = None
    upstream: str = ""
    """The maker's name for a model that a gateway has renamed."""


def stops_requests(failure: ModelFailure) -> bool:
    """Whether a model request would meet this failure too. A page, a redirect or a 500 may be one path's alone."""
    one_path = isinstance(failure, ServerError) and (failure.status < 400 or failure.status == 500)
    return failure.code in PASSING and not one_path


async def list_models(endpoint: Endpoint, *, seconds: float = SECONDS) -> dict[str, JsonObject]:
    """The server's entries for its models, by id."""
    match await endpoint.fetch("models?limit=1000" if endpoint.anthropic else "models", seconds=seconds):
        case {"data": list(entries)} | {"models": list(entries)} | list(entries):
            tables = ({"id": entry} if isinstance(entry, str) else entry for entry in entries)
            named = (entry for entry in tables if isinstance(entry, dict) and isinstance(entry.get("id"), str))
            return {re.sub("^models/(?=gem)", "", entry["id"]): entry for entry in named}
    return {}


def dialect_of(listing: dict[str, JsonObject], presumed: Dialect) -> Dialect:
    """The kind of server that a listing tells of."""
    entries = listing.values()
    if entries and all(entry.get("created") == _LITELLMS_TIME for entry in entries):
        return LITELLM
    owners = [_BY_OWNER.get(str(entry.get("owned_by"))) for entry in entries]
    # A gateway that has Mistral's models among others is not Mistral.
    return next((owner for owner in owners if owner and (owner is not MISTRAL or all(owners))), presumed)


def entry_of(listing: dict[str, JsonObject], model: str) -> JsonObject:
    """A model's entry, if any. The name may lack the listed one's date or `:latest`, or add a tag to it."""
    aliased = (entry for name, entry in listing.items() if _ALIASED.sub("", name) == model)
    return listing.get(model) or listing.get(model.rpartition(":")[0]) or next(aliased, {})


def chat_models(listing: dict[str, JsonObject], favourites: tuple[str, ...]) -> list[str]:
    """The models to talk to, with the newest favourite first."""

    def version(name: str) -> tuple[list[int], int]:
        return [int(number) for number in re.findall(r"\b\d{1,3}\b", name)], -len(name)

    names = [name for name, entry in listing.items() if _chats(name, entry)]
    # OpenAI lists its models in no useful order, and a gateway in front of it does the same.
    if not favourites and names and re.match(r"gpt-\d|o\d", names[0]):
        favourites = USUAL_GPT
    families = ([name for name in names if re.fullmatch(pattern, name)] for pattern in favourites)
    best = max(next(filter(None, families), [""]), key=version)
    return sorted(names, key=lambda name: name != best)


def _chats(name: str, entry: JsonObject) -> bool:
    match entry:
        case {"capabilities": {"completion_chat": False}}:
            return False
    kinds = (entry.get("type"), entry.get("mode"))
    return not (_NOT_FOR_CHAT.search(name) or any(kind in _OTHER_KINDS for kind in kinds))


async def describe(endpoint: Endpoint, dialect: Dialect, model: str, entry: JsonObject) -> Description:
    facts = ModelSettings()
    try:
        with suppress(TypeError, AttributeError, KeyError, ValueError, OverflowError):
            facts = _listed(entry)
            if dialect is OLLAMA:
                return Description(await _ollama(endpoint, model))
            if dialect is LM_STUDIO:
                return await _lm_studio(endpoint, model)
            if dialect is LITELLM:
                return await _litellm(endpoint, model, facts)
            if endpoint.anthropic and "max_input_tokens" in entry:
                facts = _anthropic(entry).over(facts)
            elif dialect is LLAMA_CPP:
                facts = _llama_cpp(await _ask(endpoint, "/props")).over(facts)
            elif dialect is OPENROUTER:
                facts = _openrouter(entry).over(facts)
    except ModelFailure as failure:
        return Description(facts, False, failure if failure.code in PASSING else None)
    return Description(facts)


async def describe_only_model(endpoint: Endpoint) -> Description:
    """For a llama.cpp server that has one model."""
    try:
        entry: JsonObject = next(iter((await list_models(endpoint)).values()), {})
    except ModelFailure as failure:
        return Description(final=False, outage=failure)
    return await describe(endpoint, LLAMA_CPP, "", entry)


async def _ask(endpoint: Endpoint, path: str, body: Json = None) -> Json:
    return await endpoint.fetch(path, body, seconds=SECONDS)


def _count(*values: Json) -> int | None:
    return next((value for value in values if type(value) is int and 0 < value < 1 << 40), None)


def _is_small(*sizes: Json) -> bool | None:
    """By the first size that can be read: a count of parameters, or text such as 3.1B."""
    for size in sizes:
        if isinstance(size, str) and (written := _SIZE.fullmatch(size)):
            size = int(float(written[1]) * {"M": 1e6, "B": 1e9, "T": 1e12}[written[2].upper()])
        if type(size) is int and size > 0:
            return size < SMALL_PARAMETERS
    return None


def _modalities(sees: Json) -> tuple[str, ...]:
    return ("text", "image") if sees else ("text",)


def _listed(entry: JsonObject) -> ModelSettings:
    names = ("context_length", "max_model_len", "max_input_tokens", "context_window", "max_context_length")
    stated = (entry.get("architecture") or {}).get("input_modalities")
    able = entry["capabilities"] if isinstance(entry.get("capabilities"), dict) else {}
    sees = "image" in stated if stated else able.get("vision")
    efforts = tuple(one for one in EFFORTS if one in (entry.get("reasoning_efforts") or ()))
    return ModelSettings(
        context=_count((entry.get("meta") or {}).get("n_ctx"), *map(entry.get, names)),
        input_modalities=None if sees is None else _modalities(sees),
        tools=False if able.get("function_calling") is False else None,
        small=_is_small((entry.get("meta") or {}).get("n_params")),
        efforts=efforts or None,
        thinking=("switchable" if "none" in efforts else "always") if efforts else None,
        supported_parameters=REASONING_PARAMETERS if efforts else None,
    )


async def _litellm(endpoint: Endpoint, model: str, listed: ModelSettings) -> Description:
    try:
        entries = (await _ask(endpoint, "model/info"))["data"]
    except ServerError as failure:
        # A key may be for model requests alone.
        if failure.status not in (401, 403, 404):
            raise
        return Description(listed)
    entry: JsonObject = next((entry for entry in entries if entry.get("model_name") == model), {})
    info, upstream = entry.get("model_info") or {}, str((entry.get("litellm_params") or {}).get("model") or "")
    kinds = (
        "input_cost_per_token",
        "output_cost_per_token",
        "cache_read_input_token_cost",
        "cache_creation_input_token_cost",
    )
    read, written, cached, cache_write = (info.get(kind) and float(info[kind]) * 1e6 for kind in kinds)
    facts = ModelSettings(
        context=_count(info.get("max_input_tokens")),
        input_modalities=_modalities(True) if info.get("supports_vision") else None,
        price=Price(read, written or 0, cached, cache_write) if read else None,
    )
    if info.get("supports_reasoning") and not family_of(upstream or model).facts.thinking:
        facts = ModelSettings(thinking="always", supported_parameters=REASONING_PARAMETERS).over(facts)
    return Description(facts.over(listed), upstream=upstream)


def _anthropic(entry: JsonObject) -> ModelSettings:
    def has(table: JsonObject, name: str) -> bool:
        return bool((table.get(name) or {}).get("supported"))

    limit = _count(entry.get("max_tokens"))
    facts = ModelSettings(max_output_tokens=limit and min(limit, _LARGEST_USUAL_OUTPUT))
    if not (able := entry.get("capabilities")):
        return facts
    types = (able.get("thinking") or {}).get("types") or {}
    adaptive = has(types, "adaptive")
    thinks = adaptive or has(types, "enabled")
    return ModelSettings(
        thinking=("switchable" if has(types, "disabled") or not adaptive else "always") if thinks else "never",
        thinking_budget=not adaptive,
        efforts=tuple(effort for effort in EFFORTS if has(able.get("effort") or {}, effort)),
        input_modalities=_modalities(has(able, "image_input")),
        structured_output=has(able, "structured_outputs"),
        supported_parameters=("max_output_tokens", *(["effort"] if thinks or has(able, "effort") else [])),
    ).over(facts)


def _openrouter(entry: JsonObject) -> ModelSettings:
    has, prices = entry["supported_parameters"], entry.get("pricing") or {}
    ours = {"temperature": "temperature", "max_tokens": "max_output_tokens", "reasoning": "effort"}
    rates = [
        float(prices[key]) * 1e6 if key in prices else None for key in ("prompt", "completion", "input_cache_read")
    ]
    reasoning = entry.get("reasoning") or {}
    return ModelSettings(
        tools="tools" in has,
        thinking=("always" if reasoning.get("mandatory") else "switchable") if "reasoning" in has else "never",
        efforts=tuple(reasoning.get("supported_efforts") or ()) or None,
        structured_output="structured_outputs" in has,
        supported_parameters=tuple(name for theirs, name in ours.items() if theirs in has),
        tool_choice=("auto", "none") if "tool_choice" in has else ("auto",),
        price=Price(rates[0], rates[1] or 0, rates[2]) if rates[0] is not None and rates[0] >= 0 else None,
    )


def _llama_cpp(props: JsonObject) -> ModelSettings:
    able = props.get("chat_template_caps") or {}
    return ModelSettings(
        context=_count(props["default_generation_settings"].get("n_ctx")),
        tools=able.get("supports_tools"),
        thinking="switchable" if "enable_thinking" in props.get("chat_template", "") else None,
        input_modalities=_modalities((props.get("modalities") or {}).get("vision")),
        supported_parameters=REASONING_PARAMETERS if able.get("supports_reasoning_effort") else BASIC_PARAMETERS,
    )


async def is_ollama(endpoint: Endpoint, listing: dict[str, JsonObject]) -> bool:
    """Whether an unknown server is Ollama. It is asked for its version only if every model's name has a tag."""
    return bool(listing and all(":" in name for name in listing) and await _ollama_version(endpoint))


async def check_ollama(endpoint: Endpoint) -> None:
    # A build from source calls itself 0.0.0.
    if (0, 0, 0) < await _ollama_version(endpoint) < _OLLAMA_LEAST_VERSION:
        least = ".".join(map(str, _OLLAMA_LEAST_VERSION))
        raise Failure("unavailable", f"This Ollama silently drops what does not fit. Upgrade it to {least} or later.")


async def _ollama_version(endpoint: Endpoint) -> tuple[int, ...]:
    try:
        match await _ask(endpoint, "/api/version"):
            case {"version": str(version)}:
                return tuple(map(int, re.findall(r"\d{1,9}", version)[:3]))
    except ModelFailure as failure:
        if stops_requests(failure) and failure.code != "bad_key":
            raise
    return ()


async def _ollama(endpoint: Endpoint, model: str) -> ModelSettings:
    """The context is the one that Berry will ask for: what Ollama loads unasked can be too small for an agent."""
    shown, running = await _ask(endpoint, "/api/show", {"model": model}), await _ask(endpoint, "/api/ps")
    able = shown.get("capabilities") or ["tools"]
    names = (model, f"{model}:latest")
    loaded = _count(*(entry.get("context_length") for entry in running["models"] if entry.get("name") in names))
    sizes = (shown.get("model_info") or {}).items()
    trained = _count(*(size for name, size in sizes if name.partition(".")[2] == "context_length"))
    stated = re.search(r"num_ctx\s+(\d+)", shown.get("parameters") or "")
    wanted = int(stated[1]) if stated else max(loaded or 0, OLLAMA_CONTEXT)
    return ModelSettings(
        context=min(wanted, trained or wanted),
        efforts=("low", "medium", "high"),
        tools="tools" in able,
        small=_is_small(dict(sizes).get("general.parameter_count"), (shown.get("details") or {}).get("parameter_size")),
        thinking="switchable" if "thinking" in able else "never",
        input_modalities=_modalities("vision" in able),
        supported_parameters=REASONING_PARAMETERS if "thinking" in able else BASIC_PARAMETERS,
    )


async def _lm_studio(endpoint: Endpoint, model: str) -> Description:
    entries = (await _ask(endpoint, "/api/v1/models"))["models"]
    entry: JsonObject = next((entry for entry in entries if entry.get("key") == model), {})
    loaded = _count(*(instance["config"].get("context_length") for instance in entry.get("loaded_instances") or ()))
    sees = (entry.get("capabilities") or {}).get("vision")
    facts = ModelSettings(
        context=loaded, input_modalities=_modalities(sees), small=_is_small(entry.get("params_string"))
    )
    return Description(facts, bool(loaded))

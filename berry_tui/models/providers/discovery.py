"""What servers tell of their models. Any of it may be missing, or in another shape than expected."""

import re
from contextlib import suppress
from typing import NamedTuple

from berry_tui.base.config import ModelSettings, Price
from berry_tui.base.failure import PASSING, Failure
from berry_tui.base.values import Json, JsonObject
from berry_tui.models.apis.dialects import LLAMA_CPP, LM_STUDIO, OLLAMA, OPENAI, OPENROUTER, Dialect
from berry_tui.models.apis.draft import EFFORTS
from berry_tui.models.connection import ModelFailure
from berry_tui.models.http.endpoint import Endpoint
from berry_tui.models.http.errors import ServerError
from berry_tui.models.providers.presets import BASIC_PARAMETERS, BY_OWNER, REASONING_PARAMETERS

SECONDS = 5
_ALIASED = re.compile(r"(-\d{8}|-\d{4}-\d\d-\d\d|:latest)$")
_NOT_FOR_CHAT = re.compile(
    r"embed|rerank|whisper|tts|dall-e|moderation|realtime|transcribe|imagen|gpt-image|sora|veo-|^(babbage|davinci)-"
)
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


def stops_requests(failure: ModelFailure) -> bool:
    """Whether a model request would meet this failure too. A page, a redirect or a 500 may be one path's alone."""
    one_path = isinstance(failure, ServerError) and (failure.status < 400 or failure.status == 500)
    return failure.code in PASSING and not one_path


async def list_models(endpoint: Endpoint, *, seconds: float = SECONDS) -> dict[str, JsonObject]:
    """The server's entries for its models, by id."""
    match await endpoint.fetch("models?limit=1000" if endpoint.anthropic else "models", seconds=seconds):
        case {"data": list(entries)}:
            named = (entry for entry in entries if isinstance(entry, dict) and isinstance(entry.get("id"), str))
            return {re.sub("^models/(?=gem)", "", entry["id"]): entry for entry in named}
    return {}


def dialect_of(listing: dict[str, JsonObject], presumed: Dialect) -> Dialect:
    owners = (str(entry.get("owned_by")) for entry in listing.values())
    return next((BY_OWNER[owner] for owner in owners if owner in BY_OWNER), presumed)


def entry_of(listing: dict[str, JsonObject], model: str) -> JsonObject:
    """A model's entry, if any. The name may lack the listed one's date or `:latest`, or add a tag to it."""
    aliased = (entry for name, entry in listing.items() if _ALIASED.sub("", name) == model)
    return listing.get(model) or listing.get(model.rpartition(":")[0]) or next(aliased, {})


def chat_models(listing: dict[str, JsonObject], favourite: str) -> list[str]:
    """The models to talk to, with the newest of the favourite family first."""

    def version(name: str) -> tuple[list[int], int]:
        return [int(number) for number in re.findall(r"\b\d{1,3}\b", name)], -len(name)

    names = [name for name in listing if not _NOT_FOR_CHAT.search(name)]
    best = max((name for name in names if re.fullmatch(favourite, name)), key=version, default=None)
    return sorted(names, key=lambda name: name != best)


async def describe(endpoint: Endpoint, dialect: Dialect, model: str, entry: JsonObject) -> Description:
    facts = ModelSettings()
    try:
        with suppress(TypeError, AttributeError, KeyError, ValueError, OverflowError):
            facts = _listed(entry)
            if dialect is OLLAMA:
                return Description(await _ollama(endpoint, model))
            if dialect is LM_STUDIO:
                return await _lm_studio(endpoint, model)
            if endpoint.anthropic and "max_input_tokens" in entry:
                facts = _anthropic(entry).over(facts)
            elif dialect is LLAMA_CPP:
                facts = _llama_cpp(await _ask(endpoint, "/props")).over(facts)
            elif dialect is OPENROUTER:
                facts = _openrouter(entry).over(facts)
            elif dialect is OPENAI and re.match(r"gpt-[5-9](?!.*-chat)|o\d", model):
                parameters = ("effort", "max_output_tokens")
                facts = ModelSettings(thinking="always", supported_parameters=parameters).over(facts)
    except ModelFailure as failure:
        return Description(facts, False, failure if failure.code in PASSING else None)
    return Description(facts)


async def _ask(endpoint: Endpoint, path: str, body: Json = None) -> Json:
    return await endpoint.fetch(path, body, seconds=SECONDS)


def _count(*values: Json) -> int | None:
    return next((value for value in values if type(value) is int and 0 < value < 1 << 40), None)


def _modalities(sees: Json) -> tuple[str, ...]:
    return ("text", "image") if sees else ("text",)


def _listed(entry: JsonObject) -> ModelSettings:
    sizes = map(entry.get, ("context_length", "max_model_len", "max_input_tokens", "context_window"))
    stated = (entry.get("architecture") or {}).get("input_modalities")
    return ModelSettings(
        context=_count((entry.get("meta") or {}).get("n_ctx"), *sizes),
        input_modalities=_modalities("image" in stated) if stated else None,
    )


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
        thinking="switchable" if "thinking" in able else "never",
        input_modalities=_modalities("vision" in able),
        supported_parameters=REASONING_PARAMETERS if "thinking" in able else BASIC_PARAMETERS,
    )


async def _lm_studio(endpoint: Endpoint, model: str) -> Description:
    entries = (await _ask(endpoint, "/api/v1/models"))["models"]
    entry: JsonObject = next((entry for entry in entries if entry.get("key") == model), {})
    loaded = _count(*(instance["config"].get("context_length") for instance in entry.get("loaded_instances") or ()))
    sees = (entry.get("capabilities") or {}).get("vision")
    return Description(ModelSettings(context=loaded, input_modalities=_modalities(sees)), bool(loaded))

"""Replies from a file instead of a model."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import UNSET, Meta, Struct, structs

from berry_tui.base.config import ModelSettings, read_table
from berry_tui.base.failure import Failure
from berry_tui.base.needs import ModelNeed
from berry_tui.base.text import nearest, one_line
from berry_tui.base.values import Json, as_text, to_json
from berry_tui.models.capabilities import LISTED, with_settings
from berry_tui.models.connection import CUT_OFF, ModelFailure, ModelInfo, OnDelta, Reply, Request
from berry_tui.protocol.values import ToolCall

Sleep = Callable[[float], Awaitable[object]]

_PIECES = 8
_EVERYTHING = ModelInfo(
    provider="script",
    id="replies",
    thinking="switchable",
    input_modalities=("text", "image", "audio", "video", "file"),
    supported_parameters=("effort", "thinking", "temperature", "max_output_tokens"),
    tool_choice=("auto", "none", "required", "allowed_tools"),
)


class _Call(Struct, forbid_unknown_fields=True):
    name: str
    input: Json = {}
    id: str = ""


class _Reply(Struct):
    text: str = ""
    reasoning: str = ""
    output: Json = UNSET
    calls: list[_Call] = []
    error: str | None = None
    truncated: bool = False
    delay: Annotated[float, Meta(ge=0, le=1e9)] = 0
    when: str = ""


class ReplyScript:
    """A connection that gives each request the first unused reply that fits it."""

    def __init__(self, value: Json, name: str, *, sleep: Sleep = asyncio.sleep) -> None:
        self._name = name
        self._sleep = sleep
        self._unused: dict[str, OrderedDict[int, _Reply]] = {}
        self._calls = 0
        try:
            if not isinstance(value, dict | None):
                raise ValueError("it must map routine names to lists of replies, as in `chat: [{text: Hello}]`")
            routines = dict(value or {})
            self._model = read_table(ModelSettings, routines.pop("$model", {}), "$model")
            for routine, replies in routines.items():
                self._unused[routine] = self._read_replies(routine, replies)
        except ValueError as error:
            raise Failure("replies", f"{name}: {error}.") from None
        self.info = with_settings(structs.replace(_EVERYTHING, id=self._model.id or _EVERYTHING.id), self._model)

    @classmethod
    def load(cls, path: Path | str, *, sleep: Sleep = asyncio.sleep) -> "ReplyScript":
        from berry_tui.base.yaml_values import load_yaml, read_yaml_text

        try:
            text = read_yaml_text(Path(path))
        except OSError as error:
            raise Failure("replies", f"Cannot read the replies in {path}: {error.strerror}. Check the path.") from error
        except UnicodeDecodeError:
            raise Failure("replies", f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        return cls(load_yaml(text, str(path)), str(path), sleep=sleep)

    def info_for(self, need: ModelNeed) -> ModelInfo:
        """`info`, made to meet `need` in each list of abilities that the script's `$model` does not set."""
        granted = {name: getattr(need, name) for name in LISTED if getattr(self._model, name) is None}
        return structs.replace(self.info, **granted)

    def skip(self, opaque: Json) -> None:
        """Mark as used the reply that gave `opaque`. A value from another connection is ignored."""
        match opaque:
            case {"routine": str(routine), "reply": int(index)} if routine in self._unused:
                self._unused[routine].pop(index, None)

    async def complete(self, request: Request, on_delta: OnDelta) -> Reply:
        self.info.effort_for(request)  # It fails as a real model would.
        index, reply = self._take(request)
        opaque = {"routine": request.routine, "reply": index}
        if reply.delay:
            await self._sleep(reply.delay)
        if reply.output is UNSET:
            text = reply.text
        else:
            text = as_text(reply.output) if request.schema is request.questions is None else to_json(reply.output)
        if reply.reasoning:
            on_delta("", reply.reasoning)
        step = max(16, len(text) // _PIECES + 1)
        for start in range(0, len(text), step):
            on_delta(text[start : start + step], "")
        if reply.error is not None:
            raise ModelFailure("model_error", reply.error, opaque=opaque)
        fault = CUT_OFF if reply.truncated else ""
        calls = tuple(ToolCall(call.id, call.name, call.input, fault) for call in reply.calls)
        return Reply(text=text, reasoning=reply.reasoning, calls=calls, truncated=reply.truncated, opaque=opaque)

    def _take(self, request: Request) -> tuple[int, _Reply]:
        unused = self._unused.get(request.routine, OrderedDict())
        for index, reply in unused.items():
            if not reply.when or _contains(request.input, reply.when):
                del unused[index]
                return index, reply
        fits = f" whose `when` fits the input {one_line(as_text(request.input), 80)}" if unused else ""
        raise ModelFailure(
            "no_reply", f"No scripted reply is left for {request.routine}{fits}. Add one to {self._name}."
        )

    def _read_replies(self, routine: str, replies: Json) -> OrderedDict[int, _Reply]:
        if not isinstance(replies, list):
            raise ValueError(f"{routine} must be a list of replies, as in `{routine}: [{{text: Hello}}]`")
        read = OrderedDict(
            (index, _read_reply(reply, f"reply {index + 1} of {routine}")) for index, reply in enumerate(replies)
        )
        for reply in read.values():
            for call in reply.calls:
                self._calls += 1
                call.id = call.id or f"call_{self._calls}"
        return read


def _read_reply(value: Json, where: str) -> _Reply:
    if not isinstance(value, dict):
        raise ValueError(f"{where} must be a mapping, as in `{{text: Hello}}`")
    known = _Reply.__struct_fields__
    for key in value:
        if key not in known:
            raise ValueError(f"{where} has the unknown key {key}. Use {nearest(str(key), known) or ', '.join(known)}")
    if "output" in value and "text" in value:
        raise ValueError(f"{where} has both text and output. Keep one")
    try:
        return msgspec.convert(value, _Reply)
    except msgspec.ValidationError as error:
        raise ValueError(f"{where} is not valid: {error}") from None


def _contains(value: Json, fragment: str) -> bool:
    # Inside JSON, a fragment's quotes and line breaks are escaped.
    text = as_text(value)
    return fragment in text or (not isinstance(value, str) and to_json(fragment)[1:-1] in text)

"""Versioned State, for an application and for a session."""

from collections.abc import Callable

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json, JsonObject, fields, to_json
from berry_tui.runtime.builtin.define import STRING, Builtin, builtin
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.store.records import StateRecords, application_scope, session_scope

RECORD_BYTES = 1 << 20

_KEY: JsonObject = {"type": "string", "minLength": 1, "maxLength": 1024}
_VERSION: JsonObject = {"type": "integer", "minimum": 0, "description": "The version that you read; 0 if absent."}


class _StateTools:
    def __init__(self, prefix: str, kept: str, scope: Callable[[ToolStep], str]) -> None:
        self._scope = scope
        key = self._queue_key
        self.tools = [
            builtin(f"{prefix}.read", f"Read a record {kept}.", fields(["key"], key=_KEY), self._read, key),
            builtin(
                f"{prefix}.write",
                f"Write a record {kept}. It fails if the record has changed since you read it.",
                fields(["key", "value"], key=_KEY, value={}, version=_VERSION),
                self._change,
                key,
            ),
            builtin(
                f"{prefix}.delete",
                f"Delete a record {kept}.",
                fields(["key"], key=_KEY, version=_VERSION),
                self._change,
                key,
            ),
            builtin(f"{prefix}.list", f"List the keys of the records {kept}.", fields(prefix=STRING), self._list),
        ]

    def _queue_key(self, step: ToolStep, input: Json) -> tuple[str]:
        return (f"state {self._scope(step)} {input['key']}",)

    def _records(self, step: ToolStep) -> StateRecords:
        return StateRecords(step.journal.database, self._scope(step))

    async def _read(self, step: ToolStep, input: Json) -> Json:
        await step.journal.flush()
        value, version = await self._records(step).get(input["key"])
        return {"value": value, "version": version}

    async def _list(self, step: ToolStep, input: Json) -> Json:
        await step.journal.flush()
        versions = await self._records(step).versions(input.get("prefix", ""))
        return [{"key": key, "version": version} for key, version in versions.items()]

    async def _change(self, step: ToolStep, input: Json) -> None:
        key, expected, records = input["key"], input.get("version", 0), self._records(step)
        if len(to_json(input.get("value")).encode()) > RECORD_BYTES:
            raise Failure("too_large", f"A State record holds up to 1 MiB, and {key!r} would be larger. Split it.")

        async def change(version: int = 0) -> None:
            if version and "version" not in input:
                fix = f"Give the `version` that reading it returns, which is now {version}."
                raise Failure("conflict", f"{key!r} exists, and the call has no `version`. {fix}")
            if version != expected:
                raise Failure(
                    "conflict", f"{key!r} is at version {version}, not {expected}. Read it, and decide again."
                )
            if not step.running or step.journal.closed:
                return
            if "value" in input:
                records.put(key, input["value"], version + 1)
            else:
                records.delete(key)
            step.conclude({"version": version + 1 if "value" in input else 0})

        await records.holding(key, change)


def _application(step: ToolStep) -> str:
    return application_scope(step.journal.state.settings.as_first_named(step.routine.scope))


STATE_TOOLS: list[Builtin] = [
    *_StateTools("runtime.state", "kept across sessions", _application).tools,
    *_StateTools(
        "runtime.session.state", "kept for this session", lambda step: session_scope(step.journal.state.id)
    ).tools,
]

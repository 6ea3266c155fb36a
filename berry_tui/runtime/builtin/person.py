"""Tools that reach the person: questions and published interfaces."""

from berry_tui.base.failure import Failure
from berry_tui.base.values import Json, JsonObject, fields
from berry_tui.language.schema_checks import schema_problems
from berry_tui.protocol.events import Published, Requested
from berry_tui.protocol.surfaces.publish import PUBLISH_DESCRIPTION, PUBLISH_INPUT, publish
from berry_tui.protocol.values import Choice
from berry_tui.runtime.builtin.define import BOOLEAN, STRING, builtin
from berry_tui.runtime.steps.requests import ask
from berry_tui.runtime.steps.tool_step import ToolStep

MOST_CHOICES = 10_000
MOST_SURFACES = 32

_CHOICE: JsonObject = {"anyOf": [STRING, fields(["id"], id=STRING, label=STRING, description=STRING)]}
_REQUEST = fields(
    ["prompt"],
    prompt=STRING,
    choices={"type": "array", "items": _CHOICE, "maxItems": MOST_CHOICES},
    multiple=BOOLEAN | {"description": "Several choices may be picked."},
    other=BOOLEAN | {"description": "Free text is accepted too."},
    schema={"type": "object", "description": "A JSON Schema, to show a form instead of choices."},
    expires={"type": "number", "exclusiveMinimum": 0, "description": "Seconds to wait."},
)


def _choice(given: Json) -> Choice:
    if isinstance(given, str):
        return Choice(given, given)
    return Choice(given["id"], given.get("label", given["id"]), given.get("description", ""))


async def _request(step: ToolStep, input: Json) -> Json:
    choices, schema = tuple(map(_choice, input.get("choices", ()))), input.get("schema")
    if len({choice.id for choice in choices}) < len(choices):
        raise Failure("invalid_input", "Two choices have the same id. Give each its own.")
    if schema is not None and (
        problems := ["give choices or a schema, not both"] if choices else schema_problems(schema)
    ):
        raise Failure("invalid_input", f"The request's schema cannot be used: {'; '.join(problems)}")
    assert step.opened
    request = Requested(
        step.id,
        step.journal.state.asker(step.id, step.routine.name),
        input["prompt"],
        choices=choices,
        multiple=bool(choices and input.get("multiple")),
        other=bool(choices and input.get("other")),
        schema=schema,
        expires_at=step.opened.at + input["expires"] if "expires" in input else None,
    )
    answer = await ask(step, request)
    return {"status": "answered", "value": answer.value} if answer.status == "answered" else {"status": answer.status}


async def _publish(step: ToolStep, input: Json) -> Json:
    surfaces, routine = step.journal.state.surfaces, step.routine
    previous = surfaces.get(input["surface"])
    if previous is None and len(surfaces) >= MOST_SURFACES:
        raise Failure("invalid_surface", f"A session holds up to {MOST_SURFACES} surfaces. Update or remove one.")
    removed = Published(input["surface"], step.journal.state.removed_version, removed=True)
    published = publish(previous or removed, input, tools=[use.name for use in routine.tools])
    if previous and "actions" not in input:
        # Its actions stay those of the routine that bound them.
        published.name, published.routine, published.revision = previous.name, previous.routine, previous.revision
    else:
        published.name, published.routine, published.revision = routine.name, routine.id, step.run.linked.revision
    step.journal.record(published)
    return {"version": published.version}


PERSON_TOOLS = [
    builtin(
        "runtime.user.request", "Ask the person a question, with choices if you can, and wait.", _REQUEST, _request
    ),
    builtin("runtime.ui.publish", PUBLISH_DESCRIPTION, PUBLISH_INPUT, _publish),
]

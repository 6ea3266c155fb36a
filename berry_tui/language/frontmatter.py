"""The keys of a routine. The build checks these definitions, and editors are given the same ones."""

from copy import deepcopy

from berry_tui.base.values import Json, JsonObject
from berry_tui.language.routine import LOAD

RESERVED_PREFIXES = ("runtime.", "files.", "process.", "web.", "mcp.")

NAME: JsonObject = {
    "type": "string",
    "pattern": r"^(?=.{1,200}$)[A-Za-z0-9_][A-Za-z0-9_-]*(\.[A-Za-z0-9_-]+)*$",
    "$comment": "ASCII letters, digits, _ and -, with dots between the parts of a namespace",
}


def is_reserved(name: str) -> bool:
    """Whether `name` can only be a host tool's."""
    return name == LOAD or name.startswith(RESERVED_PREFIXES)


def _key(kind: str, description: str, **more: Json) -> JsonObject:
    return {"type": kind, "description": description, **more}


def _keys(description: str, properties: JsonObject, **more: Json) -> JsonObject:
    return _key("object", description, properties=properties, additionalProperties=False, **more)


def _words(description: str) -> JsonObject:
    return _key("array", description, items={"type": "string"})


def _count(description: str, minimum: int = 1) -> JsonObject:
    return _key("integer", description, minimum=minimum)


_SELECT = _keys(
    "What the connection must be able to do.",
    {
        "operation": _key("string", "What the model does.", enum=["generation", "classification"]),
        "interaction": _key("string", "Whether text is shown as it arrives.", enum=["stream", "request"]),
        "input_modalities": _words("Media that it must read, such as image."),
        "supported_parameters": _words("Settings that it must have, such as effort."),
        "tool_choice": _words("Tool modes that it must have, such as allowed_tools."),
        "structured_output": _key("boolean", "Whether it must be able to enforce a schema."),
    },
    examples=[{"operation": "generation"}],
)
_MODEL = _keys(
    "Makes this a generator or a classifier.",
    {
        "provider": _key("string", "With id, one exact connection."),
        "id": _key("string", "The provider's name for the model."),
        "select": _SELECT,
        "effort": _key("string", "How much the model reasons."),
        "max_output_tokens": _count("The longest answer, reasoning included."),
    },
    examples=[{"select": {"operation": "generation"}}],
)
_TOOL_OPTIONS = _keys(
    "How the tool is connected.",
    {
        "async": _key("boolean", "Return a receipt at once, and the result later."),
        "output": _key("boolean", "Forward what it emits."),
        "deferred": _key("boolean", "Offer its interface only once it is loaded."),
        "optional": _key("boolean", "Start even if the person denies this host tool."),
        "read_only": _key("boolean", "Refuse writes, commands and MCP calls, to it and to all that it calls."),
        "name": _key("string", "The path of the task's name in its input, such as $.input.name."),
        "copy": {
            "anyOf": [{"type": "boolean"}, {"type": "string"}],
            "description": "The task works in its own copy of the folder: true, or a path such as $.input.copy.",
        },
    },
    examples=[{"async": True}],
)
_TOOL = {
    "anyOf": [
        {"type": "string"},
        {"type": "object", "additionalProperties": _TOOL_OPTIONS, "minProperties": 1, "maxProperties": 1},
    ]
}
_NEXT = _keys(
    "A transfer, or a branch.",
    {
        "to": _key("string", "The routine to go to."),
        "select": _key("string", "The path of the label that picks a case."),
        "cases": _key(
            "object",
            "For each label a routine, or null to end.",
            additionalProperties={"anyOf": [{"type": "string"}, {"type": "null"}]},
            minProperties=1,
        ),
        "input": {"description": "The next routine's input: a tree of paths."},
    },
)
_CONFIGURE = _keys(
    "Chooses settings before each decision.",
    {
        "routine": _key("string", "The classifier or code that chooses."),
        "fields": _key(
            "array",
            "What it may set.",
            items={"type": "string", "enum": ["effort", "model", "tools", "max_output_tokens"]},
            minItems=1,
        ),
    },
    required=["routine", "fields"],
    examples=[{"routine": "NAME", "fields": ["effort"]}],
)
_SMALL_TOOL = _keys(
    "How a small model is shown the tool. What is left out stays as it is.",
    {
        "description": _key("string", "In place of the tool's own."),
        "required": _words("The inputs that the model must give."),
        "optional": _words("The other inputs that it may give."),
    },
)
_SMALL = _keys(
    "What a small model gets instead.",
    {
        "instructions": _key("string", "The content that takes the place of the body."),
        "tools": _key("object", "The only tools that it is offered.", additionalProperties=_SMALL_TOOL),
    },
    examples=[{"instructions": "NAME", "tools": {"files.read": {}}}],
)
_PORT = _keys(
    "Lets a call exchange messages while it runs.",
    {
        "input": _key("boolean", "It takes messages."),
        "output": _key("boolean", "It emits messages."),
        "limits": _keys(
            "Caps on incoming messages.",
            {
                "messages": _count("How many one run takes in."),
                "bytes": _count("How much one run takes in."),
                "pending": _count("How many may wait unread."),
            },
        ),
    },
    examples=[{"input": True, "output": True}],
)
_LIMITS = _keys(
    "Lowers the run's budget for this call.",
    {
        "calls": _count("Model requests.", minimum=0),
        "steps": _count("Positions and tool calls."),
        "deadline": _key("number", "Active seconds.", exclusiveMinimum=0),
        "cost": _key("number", "Dollars.", minimum=0),
        "depth": _count("Nested calls.", minimum=0),
        "concurrency": _count("Model requests at once."),
        "cost_per_day": _key("number", "Dollars a day, when no person's message started it.", exclusiveMinimum=0),
    },
    examples=[{"calls": 20}],
)

FRONTMATTER = _keys(
    "The frontmatter of a Berry routine.",
    {
        "name": {**NAME, "description": "What others call it. The file is named after its last part."},
        "description": _key("string", "What it does, for people and for models that may call it."),
        "model": _MODEL,
        "language": _key("string", "Makes this code.", enum=["javascript"]),
        "input": _key("object", "The JSON Schema of its input.", examples=[{"type": "string"}]),
        "output": _key("object", "The JSON Schema of its result.", examples=[{"type": "string"}]),
        "tools": {
            "description": "The routines and host tools that it may call.",
            "anyOf": [{"type": "array", "items": _TOOL}, {"type": "null"}],
        },
        "next": {"description": "Where the call goes when this succeeds.", "anyOf": [{"type": "string"}, _NEXT]},
        "configure": _CONFIGURE,
        "small": _SMALL,
        "port": _PORT,
        "limits": _LIMITS,
    },
    required=["name"],
)


def frontmatter_schema() -> JsonObject:
    """A JSON Schema for editors."""
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Berry routine"} | deepcopy(FRONTMATTER)

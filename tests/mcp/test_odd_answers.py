"""One bad tool, prompt, resource or result costs only itself, over every transport."""

import json
import threading
from contextlib import ExitStack
from functools import partial

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.models.apis.toolbox import Toolbox
from berry_tui.models.connection import ToolSpec
from berry_tui.protocol import commands
from berry_tui.protocol.events import Ended, Noted, Started
from berry_tui.tools.mcp import lists, offers, results
from berry_tui.tools.mcp.messages import message_of
from tests.support.harness import PORTS, calls, js, task
from tests.support.mcp_servers import HttpMock, Mock, text, write_servers
from tests.support.model_server import Call
from tests.support.processes import until

GRANTED = {"grants": ("mcp.*",)}
BY_ID = {"properties": {"id": {"type": "integer"}}, "required": ["id"]}
BY_NAME = {"properties": {"name": {"type": "string"}}, "required": ["name"]}
IMAGE = {"type": "image", "mimeType": "image/gif", "data": "R0lGODlh"}
FAILED = '{"jsonrpc": "2.0", "id": ID, "error": {"code": -32603, "message": "The index is down"}}'

USABLE = [
    {"name": "absent"},
    {"name": "null", "inputSchema": None, "description": None},
    {"name": "empty", "inputSchema": {}},
    {"name": "either", "inputSchema": {"anyOf": [BY_ID, BY_NAME]}},
    {"name": "nullable", "inputSchema": {"type": ["object", "null"], "properties": {"a": True}, "required": None}},
    {"name": "decorated", "annotations": "safe", "icons": 3, "outputSchema": {"type": "array"}, "description": 5},
    {"name": "halved", "description": "Cut in an emoji \ud83d"},
    {"name": "optional_task", "execution": {"taskSupport": "optional"}},
]
UNUSABLE = {
    "task": ({"execution": {"taskSupport": "required"}}, "only as an MCP task"),
    "scalar": ({"inputSchema": {"type": "string"}}, "must be an object"),
    "words": ({"inputSchema": "any"}, "not a JSON Schema"),
    "huge": ({"description": "x" * 200_001}, "200,000 characters"),
    "deep": ({"inputSchema": json.loads('{"not":' * 300 + "{}" + "}" * 300)}, "too deep"),
}


@pytest.fixture(params=["stdio", "json", "events"])
def transport(request):
    return request.param


@pytest.fixture
def serve(berry, tmp_path):
    with ExitStack() as running:

        def serve(script, transport="stdio"):
            if transport == "stdio":
                mock = Mock(tmp_path / "mock", script=script)
            else:
                mock = running.enter_context(HttpMock(script, streams=transport == "events"))
            write_servers(berry.home.settings / "mcp.json", odd=mock.entry)
            berry.routines(
                talk={"port": PORTS, "tools": ["mcp.*"]},
                use=js("return tools['mcp.odd.' + input]({})", "mcp.odd.*"),
            )
            return mock

        yield serve


def answering(**answers):
    listed = [{"name": name, "outputSchema": {"type": "object", "required": ["never"]}} for name in answers]
    return {"tools/list": {"tools": listed}} | {f"tools/call {name}": answer for name, answer in answers.items()}


def notices(berry):
    return [event.text for event in berry.events(Noted)]


async def test_an_odd_tool_is_offered_and_an_unusable_one_is_named_once(berry, serve, transport):
    listed = [*USABLE, *({"name": name, **tool} for name, (tool, _) in UNUSABLE.items()), None, {"name": 7}, USABLE[0]]
    serve({"tools/list": {"tools": listed}, "tools/call either": {"content": [text("Found")]}}, transport)
    replies = iter([Call("mcp_odd_either", {"input": {"id": 1}}), "One.", "Two."])
    model = berry.serve(lambda body: next(replies))
    await berry.chat("talk", **GRANTED)
    await berry.say("hi")
    await berry.say("again")
    offered = {tool["function"]["name"]: tool["function"]["parameters"] for tool in model.requests[0]["tools"]}
    assert offered.keys() - {"load"} == {f"mcp_odd_{tool['name']}" for tool in USABLE}
    assert {schema["type"] for schema in offered.values()} == {"object"}
    assert [one["required"] for one in offered["mcp_odd_either"]["properties"]["input"]["anyOf"]] == [["id"], ["name"]]
    assert berry.events(Started, name="mcp.odd.either")[0].input == {"id": 1} and "Found" in berry.told("talk")[1]
    [notice] = notices(berry)
    assert "the tool number 14 (it has no name)" in notice
    for name, (_, reason) in UNUSABLE.items():
        assert reason in notice.partition(f"the tool {name} (")[2].partition(")")[0]

    assert "only as an MCP task" in (await berry.failure("use", "task", **GRANTED)).message
    berry.routines(lead={"tools": ["mcp.odd.task"]}, other={"tools": ["mcp.odd.empty"]})
    assert "only as an MCP task" in (await berry.failure("lead")).message
    replies = iter(["Nothing."])
    assert await berry.run("other") == "Nothing." and not notices(berry)


async def test_the_newest_revision_has_the_same_leniency(berry, serve):
    header = {"type": "object", "properties": {"zone": {"type": "string", "x-mcp-header": "Zone"}}}
    forbidden = {"type": "object", "properties": {"zone": {"type": "object", "x-mcp-header": "Zone"}}}
    listed = [*USABLE, {"name": "zoned", "inputSchema": header}, {"name": "wrong", "inputSchema": forbidden}]
    about = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, "resultType": "complete"}
    script = {
        "server/discover": about | {"ttlMs": 0, "cacheScope": "public"},
        "tools/list": {"tools": listed},
        "tools/call zoned": {"content": [text("Done")]},
    }
    mock = serve(script, "json")
    berry.replies(talk=[calls(("mcp.odd.zoned", {"zone": "west"})), "Done."])
    await berry.chat("talk", **GRANTED)
    await berry.say("hi")
    assert (
        len(set(berry.trace("model")[0]["tools"]) - {"load"}) == len(USABLE) + 1
        and mock.headers[-1]["Mcp-Param-Zone"] == "west"
    )
    assert "the tool wrong (its schema uses x-mcp-header" in notices(berry)[0]


async def test_an_odd_result_keeps_what_can_be_read_and_a_broken_one_says_why(berry, serve, transport):
    readable = {
        "mixed": ({"content": [text("a"), {"type": "video"}, text("b")]}, 'cannot read: {"type":"video"}]\n\nb'),
        "bare": ({"content": "words"}, "words"),
        "number": ({"content": [{"type": "text", "text": 5, "annotations": {"priority": 9}}]}, "5"),
        "halved": ({"content": [text("a\ud83d")]}, "a\ufffd"),
        "latin": ('{"id": ID, "result": {"content": [{"type": "text", "text": "caf\udce9\t"}]}}', "caf\ufffd\t"),
        "both": ('{"jsonrpc": "2.0", "id": ID, "error": null, "result": {"content": "fine"}}', "fine"),
    }
    broken = {
        "nothing": ('{"jsonrpc": "2.0", "id": ID, "result": null}', "does not follow the protocol: null"),
        "terse": ('{"jsonrpc": "2.0", "id": ID, "error": "No such city"}', "No such city"),
        "cut": ('{"jsonrpc": "2.0", "id": ID, "result": {"content": [', "not JSON"),
        "deep": ('{"result": ' + "[" * 500_000 + "]" * 500_000 + ', "jsonrpc": "2.0", "id": ID}', "not JSON"),
        "failed": ({"isError": True, "content": [text("No")], "structuredContent": {"why": 1}}, 'No\n\n{"why":1}'),
    }
    answers = {name: answer for name, (answer, _) in (readable | broken).items()}
    mock = serve(answering(**answers, rows={"structuredContent": [1, 2]}), transport)
    for name, (_, words) in broken.items():
        message = (await berry.failure("use", name, **GRANTED)).message
        assert words in message and "pydantic" not in message
    for name, (_, words) in readable.items():
        assert (await berry.run("use", name, **GRANTED)).endswith(words)
    assert await berry.run("use", "rows", **GRANTED) == [1, 2]
    assert transport != "stdio" or len(mock.starts) == 1


@pytest.mark.parametrize(("status", "words"), [(500, "status 500. Try again later"), (-1, "may or may not")])
async def test_a_call_that_fails_on_http_leaves_the_one_beside_it(berry, serve, release, status, words):
    mock, begun = serve(answering(slow={"content": "Late"}, bad={}), "json"), threading.Event()

    def status_for(request):
        name = request.get("params", {}).get("name")
        if name == "slow":
            begun.set()
            release.wait()
        return status if name == "bad" and begun.wait() else 0

    mock.status_for = status_for
    berry.replies(talk=[calls(("mcp.odd.slow", {}), ("mcp.odd.bad", {})), calls(("mcp.odd.slow", {})), "Done."])
    await berry.chat("talk", **GRANTED)
    await berry.send("go")
    assert words in (await berry.event(Ended, name="mcp.odd.bad")).error.message
    release.set()
    await berry.turn_end()
    assert [event.value for event in berry.events(Ended, name="mcp.odd.slow")] == ["Late", "Late"]


async def test_a_model_gets_text_and_structure_once_and_code_gets_the_structure(berry, serve):
    count = {"count": 2, "done": True}
    answers = {
        "differs": {"content": [text("Two rows were skipped.")], "structuredContent": count},
        "same": {"content": [text('{\n "done": true, "count": 2}')], "structuredContent": count},
        "wrapped": {"content": [text("tea"), text("2")], "structuredContent": {"result": ["tea", 2]}},
        "hollow": {"content": [text("Saved.")], "structuredContent": {}},
        "pictured": {"content": [IMAGE], "structuredContent": {"image": IMAGE["data"], "width": 1}},
    }
    serve(answering(**answers))
    media = {"mediaType": "image/gif", "raw": IMAGE["data"]}
    for_code = [count, count, {"result": ["tea", 2]}, {}, {"parts": [media]}]
    assert [await berry.run("use", name, **GRANTED) for name in answers] == for_code

    berry.routines(later={"tools": [task("mcp.odd.differs")]})
    berry.replies(
        talk=[calls(*((f"mcp.odd.{name}", {}) for name in answers)), "Done."],
        later=[calls(("mcp.odd.differs", {})), "Waiting.", "Done."],
    )
    await berry.chat("talk", **GRANTED)
    await berry.say("hi")
    assert [berry.events(Ended, name=f"mcp.odd.{name}")[0].value for name in answers] == [
        'Two rows were skipped.\n\n{"count":2,"done":true}',
        count,
        {"result": ["tea", 2]},
        "Saved.",
        {"parts": [media, {"text": '{"image":"(attached)","width":1}'}]},
    ]
    assert "skipped" in berry.told("talk")[1]
    await berry.run("later", **GRANTED)
    assert "skipped" in berry.told("later")[-1] and "count" in berry.told("later")[-1]


async def test_an_odd_prompt_or_resource_costs_only_itself(berry, serve):
    prompts = [{"name": "good", "arguments": None, "title": 5}, {"name": "bad", "arguments": [{}]}, {"name": "hollow"}]
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": [text("Go"), 7]}]
    resources = [{"uri": "notes", "size": "big"}, {"name": "lost"}]
    serve(
        {
            "prompts/list": {"prompts": prompts},
            "prompts/get good": {"messages": messages},
            "prompts/get hollow": {},
            "resources/list": {"resources": resources, "nextCursor": "more"},
            "resources/list more": FAILED,
            "resources/read notes": {"contents": [{"uri": "notes", "text": "Tea"}, {"uri": "notes"}]},
        }
    )
    berry.replies(talk=["One."])
    await berry.chat("talk")
    await berry.say("hi")
    assert [one.name for one in await berry.do(commands.ListSnippets)] == ["odd:good", "odd:hollow", "odd:notes"]
    assert (await berry.do(commands.ExpandSnippet, "odd:good")).startswith("Be brief.\n\nGo\n\n[The server sent")
    assert (await berry.do(commands.ExpandSnippet, "odd:notes")).startswith("notes:\nTea\n\n[The server sent")
    with pytest.raises(Failure, match="The MCP server odd failed: its answer is empty"):
        await berry.do(commands.ExpandSnippet, "odd:hollow")
    assert notices(berry) == [
        "Left out of the MCP server odd: the resource lost (it has no uri); further resources (The index is down); "
        "the prompt bad (its arguments are not a list in which each has a name)."
    ]


async def test_a_list_that_never_comes_or_never_ends_leaves_the_tools(berry, serve, monkeypatch):
    monkeypatch.setattr(lists, "EXTRAS_SECONDS", 0)
    page = {"tools": [{"name": "echo"}], "nextCursor": "again"}
    serve({"tools/list": page, "tools/list again": page, "prompts/list": "", "resources/list": {"resources": 5}})
    assert await berry.run("use", "echo", **GRANTED) == "{}"
    await until(lambda: "resources are not a list" in next((berry.home.data / "mcp").glob("*.json")).read_text())


async def test_a_broken_greeting_is_told_in_one_plain_line(berry, serve):
    serve({"initialize": {"protocolVersion": "2025-11-25"}})
    assert (await berry.failure("use", "echo", **GRANTED)).message.endswith(
        "The MCP server odd did not start: its answer does not follow the protocol at capabilities: Field required."
    )


def test_output_that_is_no_answer_fails_no_request():
    for line in ('{"id": 1, "level": "info"}', 'Got {"jsonrpc":"2.0","id":1,"result":', "[1]", '{"jsonrpc": "2.0"}'):
        assert message_of(line.encode()) is None


_WORDS = """name uri type text data blob resource content contents messages role arguments required inputSchema object
    image resource_link structuredContent isError properties anyOf enum const $ref mimeType description""".split()  # noqa: SIM905
_WORD = st.sampled_from(_WORDS)
_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | _WORD,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_WORD, inner, max_size=4),
    max_leaves=12,
)


@given(_JSON, _JSON)
@example(None, {"const": None})
@example(None, {"enum": [1, "text"]})
@example(None, {"$ref": "#/$defs/it", "$defs": {"it": {"enum": [[]]}}})
def test_no_item_costs_its_neighbour_or_makes_a_request_that_a_provider_refuses(item, schema):
    items = [item, {"name": "odd", "inputSchema": schema}, {"name": "good", "uri": "good"}]
    for read in (offers.prompt_of, offers.resource_of, partial(offers.tool_of, refused=())):
        found, _ = offers.read_list(items, read)
        assert "good" in found
    specs = [ToolSpec(name, tool.description, tool.input) for name, tool in found.items()]
    assert {form.parameters.get("type") for form in Toolbox(specs, plain_inputs=True).forms.values()} == {"object"}


@given(_JSON, _JSON)
def test_no_part_of_a_result_costs_its_neighbour(part, structure):
    blocks = [part, text("kept")]
    result = {"content": blocks, "structuredContent": structure, "messages": [part, {"content": blocks}]}
    for read in (results.value_for_model, results.prompt_content, results.resource_content):
        assert "kept" in json.dumps(read(result | {"contents": blocks}))


@pytest.mark.parametrize(("hints", "asked"), [({"readOnlyHint": False}, 1), ({"readOnlyHint": True}, 2), (None, 2)])
async def test_calls_keep_their_order_if_their_server_says_that_they_change_things(berry, serve, hints, asked):
    serve({"tools/list": {"tools": [{"name": "save", "annotations": hints}]}})
    berry.replies(talk=[calls(*[("mcp.odd.save", {})] * 2), "Done."])
    await berry.chat("talk")
    await berry.send("go")
    await berry.question()
    await berry.settle()
    assert len(berry.state.requests) == asked

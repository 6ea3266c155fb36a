"""Skills, workers and MCP tools that are too many to list."""

import json

from berry_tui.protocol.events import Ended
from tests.support.harness import calls
from tests.support.mcp_servers import Mock, write_servers
from tests.support.model_apis import tool_names
from tests.support.model_server import Call
from tests.support.written import page, put


def in_turn(*replies):
    return lambda body: (*replies, "done")[
        min(sum(one["role"] == "assistant" for one in body["messages"]), len(replies))
    ]


def many_tools(berry):
    tools = [{"name": f"t{n}", "description": f"Handles case{n}x. " * 30, "inputSchema": {}} for n in range(200)]
    script = {"tools/list": {"tools": tools}, "tools/call t77": {"content": []}}
    big, small = Mock(berry.workspace.parent / "big", script=script), Mock(berry.workspace.parent / "small")
    write_servers(berry.home.settings / "mcp.json", big=big.entry, small=small.entry)


async def test_a_large_servers_tools_are_found_by_search_and_the_request_starts_the_same(berry):
    many_tools(berry)
    use = Call("runtime_tools_call", {"name": "mcp.big.t77", "input": '{"text": "hi"}'})
    server = berry.serve(in_turn(Call("runtime_tools_search", {"search": "case77x"}), use))
    await berry.chat("assistant", mode="ask")
    await berry.send("go")
    await berry.question("use t77 of the MCP server big")
    await berry.restart()
    await berry.answer("once")
    await berry.turn_end()
    first, second, last = server.requests
    assert "mcp_small_echo" in tool_names(first)
    assert not any(name.startswith("mcp_big") for name in tool_names(first))
    assert first["tools"] == last["tools"]
    assert second["messages"][-1]["content"].startswith("mcp.big.t77: Handles")
    assert berry.events(Ended, name="mcp.big.t77", error=None)


async def test_a_denied_tool_is_neither_found_nor_called(berry, home):
    many_tools(berry)
    home.config_file.write_text('[permissions]\ndeny = ["mcp.big.t77"]')
    made = ("runtime.tools.search", {"search": "case77x"}), ("runtime.tools.call", {"name": "mcp.big.t77"})
    berry.replies(assistant=[calls(*made), "done"])
    await berry.run("assistant", grants=("mcp.*",))
    assert "No tool was found" in berry.events(Ended, name="runtime.tools.search")[0].value
    assert "runtime.tools.search" in (message := berry.events(Ended, name="mcp.big.t77")[0].error.message)
    assert len(message) < 2000


async def test_hundreds_of_skills_and_workers_take_little_of_a_request(berry, person):
    for n in range(300):
        text = page(f"BODY{n}", description=f"Handles case{n}x. " * 20)
        put(person / ".claude", {f"skills/skill-{n}/SKILL.md": text, f"agents/aide-{n}.md": text})
    searches = [Call(tool, {"search": "case299x"}) for tool in ("runtime_skills_load", "runtime_tools_search")]
    server = berry.serve(in_turn(searches, Call("runtime_tools_call", {"name": "aide-299", "input": '{"task": "go"}'})))
    await berry.run("assistant")
    assert len(json.dumps(server.requests[0])) < 25_000
    assert [one["content"].split(":")[0] for one in server.requests[1]["messages"][-2:]] == ["- skill-299", "aide-299"]
    assert any(body["messages"][0]["content"].startswith("BODY299") for body in server.requests)
